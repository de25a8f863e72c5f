-- Gives KEYS[1] the TTL ARGV[1] if its TTL is still from ARGV[2] to ARGV[3], all in milliseconds, where
-- -1 is none, and its type is still ARGV[4]. It never lengthens a TTL. ARGV[5] is 1 if fields can have TTLs.
local ttl, kind = redis.call('PTTL', KEYS[1]), ARGV[4]
if ttl < tonumber(ARGV[2]) or ttl > tonumber(ARGV[3]) or (ttl ~= -1 and ttl <= tonumber(ARGV[1])) then
  return 'changed'
end
if redis.call('TYPE', KEYS[1]).ok ~= kind then
  return 'changed'
end
if consumed(kind) then
  return 'consumed'
end

-- The scan may have seen a hash between its owner's HSET and HEXPIRE. A user who may not ask gets here
-- only if no hash in the database had such fields.
if ttl == -1 and kind == 'hash' and ARGV[5] == '1' then
  local page = redis.pcall('HSCAN', KEYS[1], 0, 'COUNT', 1, 'NOVALUES')
  local field = page[2] and page[2][1]
  if field and (redis.pcall('HTTL', KEYS[1], 'FIELDS', 1, field)[1] or -1) ~= -1 then
    return 'changed'
  end
end
redis.call('PEXPIRE', KEYS[1], ARGV[1])
return 'done'
