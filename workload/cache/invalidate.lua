-- Removes a value, and revokes the lease of any load that may have read the old one.
-- KEYS: the value, its lease. ARGV: the channel on which to tell the other replicas, or nothing.
redis.call('UNLINK', KEYS[1], KEYS[2])
if ARGV[1] then
  -- A user without rights to the channel cannot subscribe to it either, and so waits for no message.
  redis.pcall('PUBLISH', ARGV[1], KEYS[1])
end
return 1
