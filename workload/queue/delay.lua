-- A delay queue. KEYS[1] scores each job with when it is due, or when its lease ends. KEYS[2] scores it with
-- its deliveries so far. A delivery's handle is the end of its lease.
local function length() return redis.call('ZCARD', KEYS[1]) end

local function bodyOf() return '' end

local function discard(id)
  redis.call('ZREM', KEYS[1], id)
  redis.call('ZREM', KEYS[2], id)
end

local function finish(id, handle, attempt, retryIn)
  -- By now the job may be another consumer's, or cancelled and scheduled anew.
  if tonumber(redis.call('ZSCORE', KEYS[1], id)) ~= tonumber(handle) then return end
  if tonumber(redis.call('ZSCORE', KEYS[2], id)) ~= attempt then return end
  if retryIn < 0 then discard(id) else redis.call('ZADD', KEYS[1], now + retryIn, id) end
end

local function claim(want, lease)
  local jobs, handle = {}, string.format('%.0f', now + lease)
  for i, id in ipairs(redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now, 'LIMIT', 0, want)) do
    redis.call('ZADD', KEYS[1], handle, id)
    jobs[i] = {id = id, body = '', attempt = tonumber(redis.call('ZINCRBY', KEYS[2], 1, id)), handle = handle}
  end
  return jobs
end
