-- Unlinks KEYS[1] if it still breaks its limit, and says what it did.
-- ARGV: its type; the command for its length; the limit on its length, or 0 to judge by memory; then
-- the limit on its memory, how many elements to sample (0 if the server is exact), and the least that
-- an element can take.
local key, kind = KEYS[1], ARGV[1]
if redis.call('TYPE', key).ok ~= kind then
  return 'changed'
end

local length = redis.call(ARGV[2], key)
local size, limit = length, tonumber(ARGV[3])
if limit == 0 then
  local samples = tonumber(ARGV[5])
  limit = tonumber(ARGV[4])
  size = redis.call('MEMORY', 'USAGE', key, 'SAMPLES', math.max(samples, 1))
  -- Only a proven lower bound justifies a delete: see Key.ProvenBytes.
  if samples > 0 and kind ~= 'string' and length > samples then
    size = math.min(size, math.max(math.floor(size * samples / length), length * tonumber(ARGV[6])))
  end
end
if size <= limit then
  return 'changed'
end

if kind == 'stream' and #redis.call('XINFO', 'GROUPS', key) > 0 then
  return 'consumed'
end
redis.call('UNLINK', key)
return 'done'
