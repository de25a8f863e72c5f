-- Grants the lease to load a key, or returns nil if the key needs no load or somebody else has the lease.
-- KEYS: the value, its lease. ARGV: a token, the lease's milliseconds, and the remaining milliseconds
-- up to which a value is replaced (negative: any value).
local token, replaceBelow = ARGV[1], tonumber(ARGV[3])

local ttl = redis.call('PTTL', KEYS[1])
if replaceBelow >= 0 and (ttl == -1 or ttl > replaceBelow) then
  return false
end

-- With the time in it, a copy of this call that the network delayed cannot bring back a revoked lease.
local now = redis.call('TIME')
local lease = token .. ':' .. now[1] .. '.' .. now[2]
if redis.call('SET', KEYS[2], lease, 'NX', 'PX', ARGV[2]) then
  return lease
end

-- A retried call finds its own lease.
lease = redis.call('GET', KEYS[2])
return lease:sub(1, #token) == token and lease
