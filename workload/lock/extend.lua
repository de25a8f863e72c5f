-- Gives the lock KEYS[1] a new lease of ARGV[2] ms if ARGV[1] holds it. Returns 1, or 0 if it does not.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('PEXPIRE', KEYS[1], ARGV[2])
