-- Gives KEYS[1] the TTL ARGV[1] if its TTL is still from ARGV[2] to ARGV[3], all in milliseconds, where
-- -1 is none. It never lengthens a TTL.
local ttl = redis.call('PTTL', KEYS[1])
if ttl < tonumber(ARGV[2]) or ttl > tonumber(ARGV[3]) or (ttl ~= -1 and ttl <= tonumber(ARGV[1])) then
  return 'changed'
end
redis.call('PEXPIRE', KEYS[1], ARGV[1])
return 'done'
