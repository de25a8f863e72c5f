-- The start of every script. KEYS: the filter; the draft, which is the lease on a rebuild and collects
-- the ids added during it; and the upload, which receives the ids that the rebuild read.
--
-- The filter and the draft are a line of text, padded to HEADER bytes, and then the bits.
local FILTER, DRAFT, UPLOAD = KEYS[1], KEYS[2], KEYS[3]
local HEADER = 160

-- history names this server's history of writes, which a promotion or a restart changes.
local function history()
  local info = redis.pcall('INFO', 'replication')
  return type(info) == 'string' and info:match('master_replid:(%x+)') or 'unknown'
end

-- read returns a key's header, or nil if the key is missing, cut short or something else.
-- ids is how many ids the database should hold. entries also counts those since deleted.
local function read(key)
  local text = redis.pcall('GETRANGE', key, 0, HEADER - 1)
  if type(text) ~= 'string' then
    return nil
  end
  local f = { text:match('^bloom1 (%w+) (%w+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) ') }
  if not f[1] or redis.call('STRLEN', key) ~= HEADER + f[3] / 8 then
    return nil
  end
  return {
    history = f[1], build = f[2], bits = tonumber(f[3]), hashes = tonumber(f[4]),
    capacity = tonumber(f[5]), rate = tonumber(f[6]), ids = tonumber(f[7]), entries = tonumber(f[8]),
  }
end

local function write(key, h)
  local text = string.format('bloom1 %s %s %.0f %.0f %.0f %.0f %.0f %.0f',
    h.history, h.build, h.bits, h.hashes, h.capacity, h.rate, h.ids, h.entries)
  redis.call('SETRANGE', key, 0, text .. string.rep(' ', HEADER - #text))
end

-- position returns the offset of an id's bit number i, given the two halves of the id's hash.
local function position(h, start, step, i)
  return string.format('%d', HEADER * 8 + math.fmod(start + i * step + i * i * i, h.bits))
end

-- draft returns the draft's header if the given build holds the lease.
local function draft(build)
  local h = read(DRAFT)
  return h and h.build == build and h
end

