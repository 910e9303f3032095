-- Every script is this file, one other, and a call of one of that file's functions.
-- Users' text comes last in a key, or after its length, so that no two names share a key.

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local INBOX_DEPTH = 'terrace:inbox:depth'

-- What a heartbeat finds.
local LOST, HELD, CANCELLED = 0, 1, 2

local function signal(topic)
  redis.call('PUBLISH', 'terrace:signals', topic)
end

local function score(key, member)
  local value = redis.call('ZSCORE', key, member)
  return value and tonumber(value)
end

-- Returns the member with the lowest score, and that score.
local function lowest(key)
  local found = redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')
  return found[1], found[2] and tonumber(found[2])
end
