-- The start of each stock script.
--
-- KEYS[1] holds the units on sale: the ledger's, less those held for orders on their way to it.
-- KEYS[2] is a hash: the ledger's `units` at a `version`, the time `until` which they are trusted, and
-- one field `hold:<token>` = `<deadline> <units> <verdicts>` for each group of such orders. A hold with
-- no verdicts is that of a caller who was sent to read the ledger.
-- ARGV[1] is the keys' TTL in milliseconds, and ARGV[2] the caller's token.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local hold = 'hold:' .. ARGV[2]

-- A stray key of this name would fail every delivery from the outbox, and so keep Redis out of use.
if redis.call('TYPE', KEYS[2]).ok ~= 'hash' then redis.call('UNLINK', KEYS[2]) end

-- Lua would write a large number as 1e+15.
local function integer(number) return string.format('%d', number) end

-- Reads KEYS[2], and drops the holds of replicas that died. Also returns how many units are held, and
-- whether anybody has a hold.
local function load()
  local state, held, anyHold = {}, 0, false
  local fields = redis.call('HGETALL', KEYS[2])
  for i = 1, #fields, 2 do
    local deadline, units, verdicts = string.match(fields[i + 1], '^(%d+) (%d+) (%a*)$')
    if not deadline then
      state[fields[i]] = tonumber(fields[i + 1])
    elseif tonumber(deadline) > now then
      state[fields[i]], held, anyHold = verdicts, held + units, true
    else
      redis.call('HDEL', KEYS[2], fields[i])
    end
  end
  return state, held, anyHold
end

local function writeUnitsOnSale(free)
  redis.call('SET', KEYS[1], integer(math.max(free, 0)), 'PX', ARGV[1])
  redis.call('PEXPIRE', KEYS[2], ARGV[1])
end
