-- Ends a lease and stores the loaded value, or returns 0 if the lease was revoked or has expired.
-- KEYS: the value, its lease. ARGV: the lease as granted, the value (empty if the load failed), its milliseconds.
if redis.call('GET', KEYS[2]) ~= ARGV[1] then
  return 0
end
redis.call('DEL', KEYS[2])
if ARGV[2] ~= '' then
  redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
end
return 1
