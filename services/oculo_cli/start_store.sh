# Starts Redis, after mending the end of its append-only file, which a power cut may have damaged.
# Usage: sh start_store.sh CHECK_AOF FOLDER COMMAND...
check=$1 folder=$2 last=
shift 2
manifest=$folder/appendonlydir/appendonly.aof.manifest

# Only the last file is ever appended to. Given the whole manifest, Valkey's checker refuses a sound snapshot.
[ -f "$manifest" ] && while read -r _ name _; do last=$folder/appendonlydir/$name; done <"$manifest"
if [ -f "$last" ] && ! "$check" "$last" >/dev/null 2>&1; then
  # Named by its contents, so that a file that can't be mended is not copied at every start.
  kept=$folder/damaged-$(cksum <"$last" | tr ' ' -).aof
  if cp "$last" "$kept" && sync && echo y | "$check" --fix "$last" >/dev/null 2>&1; then
    echo "Redis's file was damaged. All that came before the damage is recovered. A copy is in $kept" >&2
  else
    echo "$last is damaged, and can't be mended. Check for free space, or restore a backup" >&2
  fi
fi
exec "$@"
