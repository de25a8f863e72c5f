// Command dump prints the commands that rebuild a database on any Redis, one a line, with arguments quoted
// as in Go. Every TTL becomes a day, so that no key expires during a test.
package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
)

func main() {
	ctx := context.Background()
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + os.Getenv("REDIS_PORT")})
	keys := must(client.Keys(ctx, "*").Result())
	slices.Sort(keys)
	for _, key := range keys {
		printValue(ctx, client, key)
		if must(client.PTTL(ctx, key).Result()) > 0 {
			printCommand("EXPIRE", key, "86400")
		}
	}
}

func printValue(ctx context.Context, client *redis.Client, key string) {
	switch keyType := must(client.Type(ctx, key).Result()); keyType {
	case "string":
		printCommand("SET", key, must(client.Get(ctx, key).Result()))
	case "list":
		printCommand("RPUSH", key, must(client.LRange(ctx, key, 0, -1).Result())...)
	case "set":
		printCommand("SADD", key, must(client.SMembers(ctx, key).Result())...)
	case "hash":
		printCommand("HSET", key, pairs(must(client.HGetAll(ctx, key).Result()))...)
	case "zset":
		for _, z := range must(client.ZRangeWithScores(ctx, key, 0, -1).Result()) {
			printCommand("ZADD", key, strconv.FormatFloat(z.Score, 'f', -1, 64), fmt.Sprint(z.Member))
		}
	case "stream":
		for _, entry := range must(client.XRange(ctx, key, "-", "+").Result()) {
			printCommand("XADD", key, append([]string{entry.ID}, pairs(entry.Values)...)...)
		}
	default:
		log.Fatalf("%q has the type %s, which dump cannot print", key, keyType)
	}
}

func pairs[V any](fields map[string]V) (flat []string) {
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		flat = append(flat, field, fmt.Sprint(fields[field]))
	}
	return flat
}

func printCommand(command, key string, args ...string) {
	fmt.Printf("%s %#q", command, key)
	for _, arg := range args {
		fmt.Printf(" %#q", arg)
	}
	fmt.Println()
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
