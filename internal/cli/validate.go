package cli

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"cacheguard.dev/cacheguard/internal/cli/phrase"
)

func validateCommand() *cobra.Command {
	var file manifestFlag
	cmd := &cobra.Command{
		Use:   "validate -f FILE",
		Short: "Check a manifest as the API server would, offline",
		Long: `Check a manifest against the CRD's schema and rules, and list what it allows a scan to change.

Exit status: 0 valid, 1 refused, 2 the file could not be read.`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			guard, err := file.load()
			if errors.As(err, new(*fs.PathError)) {
				return err
			} else if err != nil {
				return &exit{exitRefused, err}
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "CacheGuard %q is valid. %s\n", guard.Name, phrase.PermittedChanges(guard.Spec))
			return err
		},
	}
	file.register(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("filename"))
	return cmd
}
