// Command cacheguard scans a Redis without Kubernetes. Named kubectl-cacheguard, it is the kubectl plugin.
package main

import (
	"os"

	"cacheguard.dev/cacheguard/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
