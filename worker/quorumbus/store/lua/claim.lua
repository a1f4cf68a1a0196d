-- Fences the previous owner of a partition.
--
-- KEYS  1 partition, 2 outbox
-- ARGV  1 the fencing token that the claimant read before Kafka confirmed that the partition is its own
-- Gives nil if someone else has claimed it since, else the partition's fields and its unpublished outbox
if (redis.call("HGET", KEYS[1], "fence") or "0") ~= ARGV[1] then return nil end
redis.call("HINCRBY", KEYS[1], "fence", 1)
local fields = redis.call("HGETALL", KEYS[1])
redis.call("HSET", KEYS[1], "released", "0")
return { fields, redis.call("LRANGE", KEYS[2], 0, -1) }
