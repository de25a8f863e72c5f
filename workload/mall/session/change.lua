-- KEYS are a session's profile, cart, favourites and check-ins. Makes the change ARGV[2] and gives all
-- four the TTL ARGV[1], so that no part outlives the session or is left without a TTL.
-- Returns 'ok', 'gone' or 'full'. Each change can be repeated without harm.
local profile, cart, favourites, checkins = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local change, subject, value, most = ARGV[2], ARGV[3], ARGV[4], tonumber(ARGV[5])

if change == 'create' then
  redis.call('HSET', profile, 'firstDay', value)
elseif redis.call('EXISTS', profile) == 0 then
  return 'gone'
elseif change == 'name' then
  redis.call('HSET', profile, 'name', value)
elseif change == 'cart' and value == '0' then
  redis.call('HDEL', cart, subject)
elseif change == 'cart' then
  if redis.call('HEXISTS', cart, subject) == 0 and redis.call('HLEN', cart) >= most then return 'full' end
  redis.call('HSET', cart, subject, value)
elseif change == 'favourite' and value == '0' then
  redis.call('SREM', favourites, subject)
elseif change == 'favourite' then
  if redis.call('SISMEMBER', favourites, subject) == 0 and redis.call('SCARD', favourites) >= most then return 'full' end
  redis.call('SADD', favourites, subject)
elseif change == 'check-in' then
  redis.call('SETBIT', checkins, math.max(value - redis.call('HGET', profile, 'firstDay'), 0), 1)
end

for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, ARGV[1]) end
return 'ok'
