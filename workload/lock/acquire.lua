-- Takes the lock KEYS[1] for the holder ARGV[1], for ARGV[2] ms. Returns a fencing token, or 0 if somebody
-- else holds it. A holder that asks again, because a reply was lost, is granted it again.
--
-- The token is the clock in microseconds, so that it keeps rising after KEYS[2] is gone, and at least ARGV[4].
-- KEYS[2] remembers it for ARGV[3] ms past the time it stands for, so that it rises when the clock does not.
if not redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) then
  if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
  redis.call('PEXPIRE', KEYS[1], ARGV[2])
end

local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local last = tonumber(redis.call('SET', KEYS[2], string.format('%.0f', now), 'PX', ARGV[3], 'GET')) or 0
local token = math.max(now, last + 1, tonumber(ARGV[4]))
if token > now then
  redis.call('SET', KEYS[2], string.format('%.0f', token), 'PX', math.ceil((token - now) / 1000) + ARGV[3])
end
return token
