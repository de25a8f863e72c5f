-- The start of every script. KEYS[1] is the filter. KEYS[2] is the draft, which is the lease on a rebuild and
-- collects the ids added during it. KEYS[3] is the upload, which receives the ids that the rebuild read.
--
-- The filter and the draft are a line of text, padded to HEADER bytes, and then the bits.
local HEADER = 160

-- replid returns the server's replication id, which a promotion or a restart changes.
local function replid()
  local info = redis.pcall('INFO', 'replication')
  return type(info) == 'string' and info:match('master_replid:(%x+)') or 'unknown'
end

-- parse returns the header in the start of a key, or nil if there is none.
-- ids is how many ids the database should hold. entries also counts those since deleted.
local function parse(text)
  if type(text) ~= 'string' then
    return nil
  end
  local f = { text:match('^bloom1 (%w+) (%w+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+) ') }
  if not f[1] then
    return nil
  end
  return {
    replid = f[1], build = f[2], bits = tonumber(f[3]), hashes = tonumber(f[4]),
    capacity = tonumber(f[5]), rate = tonumber(f[6]), ids = tonumber(f[7]), entries = tonumber(f[8]),
  }
end

-- readFilter and readDraft return that key's header, unless the key is missing, cut short or something else.
local function readFilter()
  local h = parse(redis.pcall('GETRANGE', KEYS[1], 0, HEADER - 1))
  return h and redis.call('STRLEN', KEYS[1]) == HEADER + h.bits / 8 and h
end

local function readDraft()
  local h = parse(redis.pcall('GETRANGE', KEYS[2], 0, HEADER - 1))
  return h and redis.call('STRLEN', KEYS[2]) == HEADER + h.bits / 8 and h
end

local function format(h)
  local text = string.format('bloom1 %s %s %.0f %.0f %.0f %.0f %.0f %.0f',
    h.replid, h.build, h.bits, h.hashes, h.capacity, h.rate, h.ids, h.entries)
  return text .. string.rep(' ', HEADER - #text)
end

-- position returns the offset of an id's bit number i, given the two halves of the id's hash.
local function position(h, start, step, i)
  return string.format('%d', HEADER * 8 + math.fmod(start + i * step + i * i * i, h.bits))
end

-- draft returns the draft's header if the given build holds the lease.
local function draft(build)
  local h = readDraft()
  return h and h.build == build and h
end

