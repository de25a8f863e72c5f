-- Takes permits for one client, and takes back the unused ones of the caller's previous batch.
--
-- KEYS[1] is a hash:
--   used      the permits that count now
--   log       records of "<when they stop counting, in ms>:<permits> ", oldest first
--   <caller>  the receipt of that caller's last call, so that a call which is sent again counts once
--
-- ARGV: the caller, the rule, and then the fields of takeRequest in store.go.
-- Returns the permits granted, the permits left, the ms until more are free, and the ms for which the
-- granted ones count.
local caller, fixed = ARGV[1], ARGV[2] == '1'
local limit, period, lease, step = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
local call, acked, unused = tonumber(ARGV[7]), tonumber(ARGV[8]), tonumber(ARGV[9])
local need, want, unreported, unreportedTTL = tonumber(ARGV[10]), tonumber(ARGV[11]), tonumber(ARGV[12]), tonumber(ARGV[13])
local WIDTH, MAX_FIELDS = 25, 500

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local stored = redis.call('HMGET', KEYS[1], 'used', 'log', caller)
local used, log = tonumber(stored[1]) or 0, stored[2] or ''

local function record(due, count) return string.format('%013.0f:%010.0f ', due, count) end
local function read(at) return tonumber(log:sub(at, at + 12)), tonumber(log:sub(at + 14, at + 23)) end
local function newest() return read(#log - WIDTH + 1) end

local function add(due, count)
  used = used + count
  if log ~= '' then
    local lastDue, lastCount = newest()
    if fixed or lastDue >= due then
      log = log:sub(1, -WIDTH - 1) .. record(lastDue, lastCount + count)
      return lastDue
    end
  end
  log = log .. record(due, count)
  return due
end

local function refund(due, count)
  local at = log:find(string.format('%013.0f:', due), 1, true)
  if at and count > 0 then
    local _, held = read(at)
    count = math.min(count, held)
    log, used = log:sub(1, at - 1) .. record(due, held - count) .. log:sub(at + WIDTH), used - count
  end
end

local function reply(granted, due)
  local reset, left = now, used
  for at = 1, #log, WIDTH do
    local until_, count = read(at)
    reset, left = until_, left - count
    if count > 0 and left < limit then break end
  end
  return {granted, math.max(limit - used, 0), reset - now, due - now}
end

local first = 1
while first < #log do
  local due, count = read(first)
  if due > now then break end
  first, used = first + WIDTH, used - count
end
log = log:sub(first)

-- A permit may be used until its lease ends, so in a sliding window it counts for that much longer.
local latestDue = fixed and now + period or math.ceil((now + 1 + lease + period) / step) * step

-- Records lie beyond latestDue once the period has been shortened, or the clock set back.
local late = 0
while log ~= '' and newest() > latestDue do
  local _, count = newest()
  log, used, late = log:sub(1, -WIDTH - 1), used - count, late + count
end
if late > 0 then add(latestDue, late) end

local charge = unreported
if stored[3] then
  local last, granted, due, charged = stored[3]:match('(%d+) (%d+) (%d+) (%d+)')
  last, granted, due = tonumber(last), tonumber(granted), tonumber(due)
  if last == call then return reply(granted, due) end
  if last > call then return reply(0, now) end
  if last == acked then
    refund(due, math.min(unused, granted))
  elseif last > acked then
    -- The caller never got that reply, so it used none of those permits.
    refund(due, granted)
    charge = unreported - tonumber(charged)
  end
end

-- The caller admitted these requests while it could not reach Redis.
if charge > 0 then add(math.min(math.ceil((now + unreportedTTL) / step) * step, latestDue), charge) end

-- Batches shrink as the limit nears, so that the last permits go to requests that are waiting for them.
local free = math.max(limit - used, 0)
local granted = math.min(free, math.max(need, math.min(want, math.floor(free / 4))))
local due = granted > 0 and add(latestDue, granted) or now

if log ~= '' then
  if not stored[3] and redis.call('HLEN', KEYS[1]) >= MAX_FIELDS then redis.call('DEL', KEYS[1]) end
  redis.call('HSET', KEYS[1], 'used', used, 'log', log, caller, string.format('%.0f %.0f %.0f %.0f', call, granted, due, unreported))
  redis.call('PEXPIREAT', KEYS[1], (newest()))
end
return reply(granted, due)
