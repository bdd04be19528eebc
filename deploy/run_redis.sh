# Runs Redis with its memory cap, and kills it if it freezes. Docker then starts it again.
read -r _ machine_kb _ </proc/meminfo

# Any answer will do, a refusal too. It is asked twice, in case the machine was suspended meanwhile.
silent() { timeout "$1" redis-cli ping >/dev/null 2>&1; [ $? = 124 ]; }
while sleep 2; do
  if silent "${OCULO_FROZEN_AFTER_S:-20}" && silent 2; then
    echo "Redis is frozen, so it is killed" >&2
    kill -KILL $$
  fi
done &

exec redis-server /etc/oculo/redis.conf --maxmemory "${OCULO_REDIS_MEMORY_MB:-$((machine_kb / 2048))}mb"
