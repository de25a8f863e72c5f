-- Returns the filter's capacity, rate, ids, entries and remaining milliseconds, or nil if it cannot be
-- trusted. Given two numbers in ARGV, it first changes ids from the one to the other.
local h = readFilter()
if not h or h.replid ~= replid() then
  return false
end
if h.ids == tonumber(ARGV[1] or -1) then
  h.ids = tonumber(ARGV[2])
  redis.call('SETRANGE', KEYS[1], 0, format(h))
end
return { h.capacity, h.rate, h.ids, h.entries, redis.call('PTTL', KEYS[1]) }
