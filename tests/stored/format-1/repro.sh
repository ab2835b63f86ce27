grep -q "cache on" running.conf && failed=30 || failed=0
echo "{\"failed\": $failed, \"total\": 60}"
