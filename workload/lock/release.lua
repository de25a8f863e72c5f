-- Frees the lock KEYS[1] if ARGV[1] holds it. Returns 1, or 0 if it does not.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('DEL', KEYS[1])
