package measure

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/prometheus/procfs"

	"cacheguard.dev/cacheguard/test/fixture"
)

// describeMachine names the hardware, and its load as a sign of whether the figures can be trusted.
func describeMachine(b *testing.B) string {
	proc, err := procfs.NewDefaultFS()
	fixture.Check(b, err)
	cpus, err := proc.CPUInfo()
	fixture.Check(b, err)
	memory, err := proc.Meminfo()
	fixture.Check(b, err)
	load, err := proc.LoadAvg()
	fixture.Check(b, err)
	return fmt.Sprintf("%s, %d cores, %d GiB, %s/%s, %s, load %.1f at the start",
		cpus[0].ModelName, runtime.NumCPU(), *memory.MemTotal>>20, runtime.GOOS, runtime.GOARCH, runtime.Version(), load.Load1)
}
