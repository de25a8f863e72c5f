-- Returns the filter's count of ids and then 1 or 0 for each hash in ARGV, or nil if the filter cannot be trusted.
local h = readFilter()
-- A filter built under another replication id may have lost additions.
if not h or h.replid ~= replid() then
  return false
end
local present = { h.ids }
for at = 1, #ARGV, 2 do
  local bit, start, step = 1, tonumber(ARGV[at]), tonumber(ARGV[at + 1])
  for i = 0, h.hashes - 1 do
    bit = redis.call('GETBIT', KEYS[1], position(h, start, step, i))
    if bit == 0 then
      break
    end
  end
  present[#present + 1] = bit
end
return present
