-- Extends a lease that is still held.
-- KEYS: the value, its lease. ARGV: the lease as granted, its milliseconds.
if redis.call('GET', KEYS[2]) ~= ARGV[1] then
  return 0
end
return redis.call('PEXPIRE', KEYS[2], ARGV[2])
