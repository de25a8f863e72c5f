package cli

import (
	"os"

	"github.com/spf13/cobra"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/internal/cli/starter"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/source"
	"cacheguard.dev/cacheguard/internal/scanpolicy"
)

func suggestCommand() *cobra.Command {
	var server serverFlags
	var name string
	cmd := &cobra.Command{
		Use:     "suggest --redis URL",
		Short:   "Print a report-only starter manifest fitted to a keyspace",
		Example: "  cacheguard suggest --redis redis://localhost:6379 > guard.yaml",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			guard, err := manifest.Defaults()
			if err != nil {
				return err
			}
			settings, err := server.applyTo(cmd, guard)
			if err != nil {
				return err
			}
			if _, err := starter.Manifest(name, settings, nil); err != nil {
				return err // A bad name should not cost a whole scan.
			}
			bar := newProgress(os.Stderr)
			result, err := keyspace.Scan(cmd.Context(), source.Walk(settings), scanpolicy.Of(guard.Spec), keyspace.Options{AllTTLs: true, OnProgress: bar.show})
			bar.clear()
			if err != nil {
				return err
			}
			text, err := starter.Manifest(name, settings, result.Profiles)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
	server.register(cmd)
	cmd.Flags().StringVar(&name, "name", "redis", "the guard's `name`")
	return cmd
}
