-- Removes the job ARGV[1] from a delay queue.
discard(ARGV[1])
return 0
