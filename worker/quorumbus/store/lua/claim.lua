-- Fences the previous owner of a partition, or halts the partition if Redis has lost commits.
--
-- KEYS  1 partition, 2 outbox
-- ARGV  1 the fencing token that the claimant read before Kafka confirmed that the partition is its own,
--       2 the claimant's own token, 3 a commit number that the partition is known to have reached
-- Gives nil if someone else has claimed it since, else the partition's fields and its unpublished outbox
local stored = redis.call("HMGET", KEYS[1], "fence", "commits", "halted")
if (stored[1] or "") ~= ARGV[1] then return nil end
if not stored[3] and tonumber(stored[2] or "0") < tonumber(ARGV[3]) then
  redis.call("HSET", KEYS[1], "halted", "Redis has commit " .. (stored[2] or "0") .. " of at least " .. ARGV[3])
end
redis.call("HSET", KEYS[1], "fence", ARGV[2])
local fields = redis.call("HGETALL", KEYS[1])
redis.call("HSET", KEYS[1], "released", "0")
return { fields, redis.call("LRANGE", KEYS[2], 0, -1) }
