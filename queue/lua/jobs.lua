local LEASES = 'terrace:jobs:leases' -- sorted set: running job -> when its lease ends
local SIZES = 'terrace:jobs:sizes'   -- hash: group -> jobs queued or running
local TICKET = 'terrace:jobs:ticket' -- counter that orders jobs and turns
local LAST_PRIORITY = 2

-- Hash: lane, group, priority, payload, tries; entry while queued; attempt, cancelled and again while running;
-- settled, the last attempt that ended in good order.
local function jobKey(id) return 'terrace:jobs:job:' .. id end
-- Sorted set: group with queued jobs -> its turn.
local function turnsKey(priority) return 'terrace:jobs:turns:' .. priority end
-- Sorted set: lane in which the group has queued jobs -> ticket of the first.
local function lanesKey(priority, group) return 'terrace:jobs:lanes:' .. priority .. ':' .. group end
-- Stream of queued jobs: id, ticket, time.
local function streamKey(priority, group, lane)
  return 'terrace:jobs:stream:' .. priority .. ':' .. #group .. ':' .. group .. ':' .. lane
end

local function place(id)
  local job = redis.call('HMGET', jobKey(id), 'priority', 'group', 'lane')
  return job[1], job[2], job[3]
end

-- Returns the id, ticket and time of a stream's first job.
local function first(stream)
  local entry = redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
  if entry then return entry[2][2], entry[2][4], entry[2][6] end
end

local function resize(group, by)
  if redis.call('HINCRBY', SIZES, group, by) <= 0 then redis.call('HDEL', SIZES, group) end
end

local function enqueue(id)
  local priority, group, lane = place(id)
  local ticket = redis.call('INCR', TICKET)
  local entry = redis.call('XADD', streamKey(priority, group, lane), '*', 'id', id, 'ticket', ticket, 'time', now)
  redis.call('HSET', jobKey(id), 'entry', entry)
  redis.call('ZADD', lanesKey(priority, group), 'NX', ticket, lane)
  redis.call('ZADD', turnsKey(priority), 'NX', ticket, group)
end

local function dequeue(id)
  local priority, group, lane = place(id)
  local stream, lanes = streamKey(priority, group, lane), lanesKey(priority, group)
  redis.call('XDEL', stream, redis.call('HGET', jobKey(id), 'entry'))
  redis.call('HDEL', jobKey(id), 'entry')
  local _, ticket = first(stream)
  if ticket then
    redis.call('ZADD', lanes, ticket, lane)
    return
  end
  redis.call('DEL', stream)
  redis.call('ZREM', lanes, lane)
  if redis.call('EXISTS', lanes) == 0 then redis.call('ZREM', turnsKey(priority), group) end
end

local function remove(id)
  resize(redis.call('HGET', jobKey(id), 'group'), -1)
  redis.call('DEL', jobKey(id))
end

-- Ends a running job's lease, and queues the job again unless it is finished or cancelled.
local function letGo(id, finished)
  local job = redis.call('HMGET', jobKey(id), 'cancelled', 'again')
  local cancelled, again = job[1], job[2]
  redis.call('ZREM', LEASES, id)
  if (finished or cancelled) and not again then return remove(id) end
  if again then redis.call('HSET', jobKey(id), 'tries', 0) end
  redis.call('HDEL', jobKey(id), 'attempt', 'cancelled', 'again')
  enqueue(id)
  signal('jobs')
end

local function reap()
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', LEASES, '-inf', now)) do letGo(id, false) end
end

-- ARGV: id, lane, group, priority and payload of each job.
local function submit()
  reap()
  for i = 1, #ARGV, 5 do
    local id, group = ARGV[i], ARGV[i + 2]
    local old = redis.call('HMGET', jobKey(id), 'group', 'cancelled')
    if not old[1] or old[2] then
      redis.call('HSET', jobKey(id), 'lane', ARGV[i + 1], 'group', group, 'priority', ARGV[i + 3], 'payload', ARGV[i + 4], 'tries', 0)
      resize(group, 1)
      if old[1] then
        resize(old[1], -1)
        redis.call('HSET', jobKey(id), 'again', 1)
      else
        enqueue(id)
      end
    end
  end
  signal('jobs')
  return 1
end

-- ARGV: ids.
local function cancel()
  local running = false
  for _, id in ipairs(ARGV) do
    local job = redis.call('HMGET', jobKey(id), 'entry', 'attempt')
    if job[1] then
      dequeue(id)
      remove(id)
    elseif job[2] then
      redis.call('HSET', jobKey(id), 'cancelled', 1)
      redis.call('HDEL', jobKey(id), 'again')
      running = true
    end
  end
  if running then signal('cancel') end
  return 1
end

-- ARGV: ids. Returns a state and an attempt for each.
local function status()
  reap()
  local reply = {}
  for i, id in ipairs(ARGV) do
    local job = redis.call('HMGET', jobKey(id), 'entry', 'attempt')
    reply[2 * i - 1] = (job[1] and 1) or (job[2] and 2) or 0
    reply[2 * i] = job[2] or ''
  end
  return reply
end

-- Returns the first job, in the wanted lanes, of the most urgent group whose turn it is.
local function choose(wanted)
  for priority = 0, LAST_PRIORITY do
    for rank = 0, redis.call('ZCARD', turnsKey(priority)) - 1 do
      local group = redis.call('ZRANGE', turnsKey(priority), rank, rank)[1]
      for _, lane in ipairs(redis.call('ZRANGE', lanesKey(priority, group), 0, -1)) do
        if wanted[lane] or next(wanted) == nil then return (first(streamKey(priority, group, lane))) end
      end
    end
  end
end

-- ARGV: attempt, lease, lanes. Returns id, lane, group, priority, payload and tries, or only how long to wait.
local function take()
  reap()
  local lease, wanted = tonumber(ARGV[2]), {}
  for i = 3, #ARGV do wanted[ARGV[i]] = true end
  local id = choose(wanted)
  if not id then
    local _, ends = lowest(LEASES)
    return { ends and ends - now or lease }
  end
  local priority, group, lane = place(id)
  redis.call('ZADD', turnsKey(priority), redis.call('INCR', TICKET), group)
  dequeue(id)
  redis.call('HSET', jobKey(id), 'attempt', ARGV[1])
  redis.call('ZADD', LEASES, now + lease, id)
  return { id, lane, group, priority, redis.call('HGET', jobKey(id), 'payload'), redis.call('HINCRBY', jobKey(id), 'tries', 1) }
end

-- ARGV: id, attempt, lease.
local function beat()
  local id = ARGV[1]
  local job = redis.call('HMGET', jobKey(id), 'attempt', 'cancelled')
  if job[1] ~= ARGV[2] then return LOST end
  redis.call('ZADD', LEASES, now + tonumber(ARGV[3]), id)
  return job[2] and CANCELLED or HELD
end

-- ARGV: id, attempt, group, 'done' or 'release'. Returns the size of the group, or -1 if the job is no longer the
-- caller's. This may be the same call, resent, so a job that is gone counts as settled.
local function settle()
  local id = ARGV[1]
  if redis.call('HGET', jobKey(id), 'attempt') == ARGV[2] then
    redis.call('HINCRBY', jobKey(id), 'tries', -1)
    redis.call('HSET', jobKey(id), 'settled', ARGV[2])
    letGo(id, ARGV[4] == 'done')
  elseif redis.call('EXISTS', jobKey(id)) == 1 and redis.call('HGET', jobKey(id), 'settled') ~= ARGV[2] then
    return -1
  end
  return tonumber(redis.call('HGET', SIZES, ARGV[3]) or 0)
end

-- Returns the running jobs and the inbox's depth, then a lane, a depth and an age for each stream.
local function measure()
  reap()
  local reply = { redis.call('ZCARD', LEASES), redis.call('GET', INBOX_DEPTH) or 0 }
  for priority = 0, LAST_PRIORITY do
    for _, group in ipairs(redis.call('ZRANGE', turnsKey(priority), 0, -1)) do
      for _, lane in ipairs(redis.call('ZRANGE', lanesKey(priority, group), 0, -1)) do
        local stream = streamKey(priority, group, lane)
        local _, _, time = first(stream)
        table.insert(reply, lane)
        table.insert(reply, redis.call('XLEN', stream))
        table.insert(reply, now - tonumber(time))
      end
    end
  end
  return reply
end
