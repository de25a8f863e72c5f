-- A stream. KEYS[1] holds only unfinished jobs. A delivery's handle is its entry's id. Every process reads as
-- the same consumer, so that those which have gone leave nothing behind in the group.
local GROUP, CONSUMER = 'workers', 'any'

local function length() return redis.call('XLEN', KEYS[1]) end

local function toJob(entry, attempt)
  local job = {id = entry[1], body = '', attempt = attempt, handle = entry[1]}
  for i = 1, #entry[2], 2 do
    local field = entry[2][i]
    if field == 'id' or field == 'body' then job[field] = entry[2][i + 1] end
  end
  return job
end

local function find(handle) return redis.call('XRANGE', KEYS[1], handle, handle)[1] end

local function bodyOf(handle)
  local entry = find(handle)
  return entry and toJob(entry).body
end

local function discard(_, handle)
  redis.call('XACK', KEYS[1], GROUP, handle)
  redis.call('XDEL', KEYS[1], handle)
end

local function finish(id, handle, attempt, retryIn, lease)
  if retryIn < 0 then return discard(id, handle) end
  local pending = redis.pcall('XPENDING', KEYS[1], GROUP, handle, handle, 1)[1]
  if pending and pending[4] == attempt then
    redis.call('XCLAIM', KEYS[1], GROUP, CONSUMER, 0, handle, 'IDLE', lease - retryIn, 'JUSTID')
  end
end

local function claim(want, lease)
  local jobs = {}
  if length() == 0 then return jobs end
  local overdue = redis.pcall('XPENDING', KEYS[1], GROUP, 'IDLE', lease, '-', '+', want)
  if overdue.err then
    if not overdue.err:find('NOGROUP') then error(overdue.err) end
    redis.call('XGROUP', 'CREATE', KEYS[1], GROUP, '0')
  end
  for _, pending in ipairs(overdue) do
    local entry = find(pending[1])
    if entry then
      redis.call('XCLAIM', KEYS[1], GROUP, CONSUMER, 0, pending[1], 'RETRYCOUNT', pending[4] + 1, 'JUSTID')
      jobs[#jobs + 1] = toJob(entry, pending[4] + 1)
    else
      discard(nil, pending[1])
    end
  end
  local fresh = #jobs < want and redis.call('XREADGROUP', 'GROUP', GROUP, CONSUMER, 'COUNT', want - #jobs, 'STREAMS', KEYS[1], '>')
  for _, entry in ipairs(fresh and fresh[1][2] or {}) do jobs[#jobs + 1] = toJob(entry, 1) end
  return jobs
end
