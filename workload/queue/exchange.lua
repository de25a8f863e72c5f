
-- Records the outcomes of a consumer's finished jobs and leases it new ones. Follows the functions of one
-- kind of queue: finish, claim, discard, bodyOf and length.
--
-- KEYS: the jobs, the kind's index, the dead letters, this consumer's receipt.
-- ARGV: five settings, then for each finished job its id, handle, attempt and ms until a retry (-1: done).
-- Returns the queue's length and the number of new dead letters, then id, body, attempt and handle of each job.
local call, want, lease = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local maxAttempts, retention = tonumber(ARGV[4]), tonumber(ARGV[5])

local function append(list, ...)
  for _, value in ipairs({...}) do list[#list + 1] = value end
end

-- A call that is sent again gets the same jobs, which would otherwise lose an attempt without being tried.
local receipt = redis.call('GET', KEYS[4])
if receipt then
  local last, sent = cmsgpack.unpack(receipt)
  if last >= call then
    local reply = {sent[1], sent[2]}
    for i = 3, #sent, 4 do
      local body = bodyOf(sent[i + 3])
      if body then append(reply, sent[i], body, sent[i + 2], sent[i + 3]) end
    end
    return reply
  end
end

for i = 6, #ARGV, 4 do finish(ARGV[i], ARGV[i + 1], tonumber(ARGV[i + 2]), tonumber(ARGV[i + 3]), lease) end

local reply, dead = {'', ''}, 0
if want > 0 then
  for _, job in ipairs(claim(want, lease)) do
    if job.attempt > maxAttempts then
      redis.call('XADD', KEYS[3], 'MAXLEN', 1000, '*', 'id', job.id, 'body', job.body, 'attempts', job.attempt - 1)
      keepDeadLetters(retention)
      discard(job.id, job.handle)
      -- Neither index may keep a dead letter from being added again.
      redis.call('ZREM', KEYS[2], job.id)
      dead = dead + 1
    else
      append(reply, job.id, job.body, tostring(job.attempt), job.handle)
    end
  end
end
reply[1], reply[2] = tostring(length()), tostring(dead)

if #reply > 2 then
  keepJobs(lease + retention)
  keepIndex(redis.call('PTTL', KEYS[1]))
  local withoutBodies = {unpack(reply)}
  for i = 4, #reply, 4 do withoutBodies[i] = '' end
  redis.call('SET', KEYS[4], cmsgpack.pack(call, withoutBodies), 'PX', lease)
end
return reply
