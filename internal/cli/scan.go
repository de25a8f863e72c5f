package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/cli/budget"
	"cacheguard.dev/cacheguard/internal/cli/page"
	"cacheguard.dev/cacheguard/internal/cli/phrase"
	"cacheguard.dev/cacheguard/internal/cli/terminal"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/keyspace/source"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/internal/scanpolicy"
)

const (
	outputTable = "table"
	outputJSON  = "json"
	outputHTML  = "html"
)

type scanFlags struct {
	server                          serverFlags
	file                            manifestFlag
	output, hotKeys                 choice
	enforce, maskKeys, allTTLs, all bool
}

func scanCommand() *cobra.Command {
	var f scanFlags
	cmd := &cobra.Command{
		Use:   "scan [--redis URL] [-f FILE]",
		Short: "Scan a Redis once and report what is wrong",
		Long: `Scan every key of a standalone Redis, a Sentinel group or a Cluster, at a pace that production can bear.

With no manifest, keys are grouped by discovered prefix and judged against the default limits.
Nothing is changed without --enforce, and then only where the manifest says Unlink or Repair.

Exit status: 0 compliant, 1 key findings remain, 2 could not check.`,
		Example: `  cacheguard scan --redis redis://localhost:6379
  cacheguard scan --redis rediss://cache.example.com --hot-keys auto -o html > report.html
  cacheguard scan -f guard.yaml --enforce`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.server.register(cmd)
	f.file.register(cmd)
	f.output.register(cmd, "output", "o", "the report's form (default: table on a terminal, else json)", outputTable, outputJSON, outputHTML)
	f.hotKeys.register(cmd, "hot-keys", "", "look for hot keys; Monitor works on any version, but slows the server while it samples",
		string(v1alpha1.HotKeySourceAuto), string(v1alpha1.HotKeySourceHotkeys), string(v1alpha1.HotKeySourceMonitor))
	cmd.Flags().BoolVar(&f.enforce, "enforce", false, "unlink keys and repair TTLs as the manifest says")
	cmd.Flags().BoolVar(&f.maskKeys, "mask-keys", false, "shorten tokens in key names, for a report that you will share")
	cmd.Flags().BoolVar(&f.allTTLs, "all-ttls", false, "read every key's TTL, at one more command for each (default: true without -f)")
	cmd.Flags().BoolVar(&f.all, "all", false, "list every prefix and finding of the report in the table")
	return cmd
}

func (f *scanFlags) run(cmd *cobra.Command) error {
	guard, err := f.guard()
	if err != nil {
		return err
	}
	settings, err := f.server.applyTo(cmd, guard)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)             // The first signal ends the scan with a report; a second ends the program.
	ctx, _ = redisconn.WithCommandCount(ctx) // The report then counts the probe for the budget too.
	bar, policy := newProgress(os.Stderr), scanpolicy.Of(guard.Spec)
	options := keyspace.Options{AllTTLs: f.allTTLs || f.file == "" && !cmd.Flags().Changed("all-ttls"), OnProgress: bar.show}
	if f.file != "" {
		closeBudget, err := f.useBudget(ctx, settings, &options)
		if err != nil {
			result, err := keyspace.Scan(ctx, source.Failed(err), policy, options)
			return errors.Join(err, f.print(phrase.Describe(settings.URL(), result, true), err))
		}
		defer closeBudget()
	}
	if f.enforce {
		options.Logger = slog.New(slog.NewTextHandler(bar, nil))
	}
	result, scanErr := keyspace.Scan(ctx, source.Walk(settings), policy, options)
	bar.clear()

	scan := phrase.Describe(settings.URL(), result, f.file != "")
	if err := errors.Join(scanErr, f.print(scan, scanErr)); err != nil {
		return err
	}
	return &exit{status: int(report.Judge(result.Report).Compliance)}
}

// guard returns the manifest's guard, or one with no rules, as the flags amend it.
func (f *scanFlags) guard() (*v1alpha1.CacheGuard, error) {
	defaults, err := manifest.Defaults("hotKeys")
	if err != nil {
		return nil, err
	}
	guard := &v1alpha1.CacheGuard{Spec: v1alpha1.CacheGuardSpec{Scan: defaults.Spec.Scan}}
	if f.file != "" {
		if guard, err = f.file.load(); err != nil {
			return nil, err
		}
	}
	spec := &guard.Spec
	switch {
	case f.enforce && f.file == "":
		return nil, errors.New("--enforce needs -f FILE: only a manifest says which keys may be changed")
	case f.enforce && spec.Suspend:
		return nil, errors.New("the manifest has suspend: true, which forbids changes: remove it, or leave out --enforce")
	}
	spec.Scan.DryRun = spec.Scan.DryRun || !f.enforce
	spec.Scan.KeyNames = v1alpha1.KeyNamesFull
	if f.maskKeys {
		spec.Scan.KeyNames = v1alpha1.KeyNamesMasked
	}
	if f.hotKeys.value != "" {
		if spec.HotKeys == nil {
			spec.HotKeys = defaults.Spec.HotKeys
		}
		spec.HotKeys.Source = v1alpha1.HotKeySource(f.hotKeys.value)
	}
	return guard, nil
}

// useBudget gives a scan the hourly budget, and with --enforce locks it. It is kept under every name of the servers:
// an id changes with a restart or a failover, and an address with the route, but seldom both at once.
func (f *scanFlags) useBudget(ctx context.Context, settings redisconn.Settings, options *keyspace.Options) (closeBudget func(), err error) {
	servers, err := keyspace.Probe(ctx, settings)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, server := range servers {
		names = append(names, server.ID, server.Address)
	}
	for _, addr := range settings.Addresses {
		names = append(names, addr+"/"+settings.MasterName)
	}
	if !f.enforce {
		options.Ledger = budget.Peek(names)
		return func() {}, nil
	}
	account, err := budget.Open(names)
	if err != nil {
		return nil, fmt.Errorf("nothing was changed: %w", err)
	}
	options.Ledger, options.SaveLedger = account.Ledger, account.Save
	return func() { account.Close() }, nil
}

func (f *scanFlags) print(scan phrase.Scan, scanErr error) error {
	switch {
	case f.output.value == outputHTML:
		return page.Write(os.Stdout, scan)
	case f.output.value == outputJSON || f.output.value == "" && !terminal.Is(os.Stdout):
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(scan)
	case scanErr != nil && scan.Keys == 0:
		return nil // The error says all there is.
	default:
		return terminal.New(os.Stdout).Scan(scan, f.all)
	}
}
