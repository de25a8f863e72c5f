package history

import (
	"fmt"
	"time"
)

// RecoverWithin is how soon after the last fault everything must work again.
const RecoverWithin = 30 * time.Second

// Leaked says that the process has not returned to its level.
func (l Level) Leaked() bool { return l.After > l.Before+l.Slack }

func (h *History) checkRecovery() (broken []string) {
	for _, r := range h.Recoveries {
		if r.Failure != "" {
			broken = append(broken, fmt.Sprintf("recovery: %s never came: %s", r.What, r.Failure))
		} else if took := h.Running(r.Span); took > RecoverWithin {
			broken = append(broken, fmt.Sprintf("recovery: %s took %s", r.What, took))
		}
	}
	for _, l := range h.Levels {
		if l.Leaked() {
			broken = append(broken, fmt.Sprintf("leak: %s of %s rose from %.0f to %.0f", l.Resource, l.Process, l.Before, l.After))
		}
	}
	return broken
}
