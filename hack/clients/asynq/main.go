// Command asynq writes keys with the library of that name. See record.sh.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"time"

	"github.com/hibiken/asynq"
)

func main() {
	connection := asynq.RedisClientOpt{Addr: "127.0.0.1:" + os.Getenv("REDIS_PORT")}
	client := asynq.NewClient(connection)
	add := func(id, ending string, options ...asynq.Option) {
		options = append(options, asynq.Queue("billing"), asynq.TaskID(id))
		if _, err := client.Enqueue(asynq.NewTask(ending, nil), options...); err != nil {
			log.Fatal(err)
		}
	}
	add("done", "succeed", asynq.Retention(time.Hour))
	add("retried", "fail")
	add("given-up", "fail", asynq.MaxRetry(0))
	add("running", "halt")
	add("waiting", "succeed", asynq.Unique(time.Hour))
	add("delayed", "succeed", asynq.ProcessIn(time.Hour))
	add("grouped", "succeed", asynq.Group("invoices"))

	server := asynq.NewServer(connection, asynq.Config{Concurrency: 1, Queues: map[string]int{"billing": 1}})
	log.Fatal(server.Run(asynq.HandlerFunc(work)))
}

func work(_ context.Context, task *asynq.Task) error {
	switch task.Type() {
	case "fail":
		return errors.New("no such address")
	case "halt":
		time.Sleep(6 * time.Second) // The next heartbeat stores the work in progress.
		os.Exit(0)
	}
	return nil
}
