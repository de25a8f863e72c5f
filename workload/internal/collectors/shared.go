package collectors

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
)

// Shared registers a collector and returns it, or returns its like if that is registered already. So any
// number of objects that are never closed can count in one registry. A nil registerer takes nothing.
func Shared[C prometheus.Collector](registerer prometheus.Registerer, collector C) C {
	if registerer == nil {
		return collector
	}
	err := registerer.Register(collector)
	if earlier, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); ok {
		return earlier.ExistingCollector.(C)
	}
	if err != nil {
		panic(err) // Something else has taken one of this module's names.
	}
	return collector
}
