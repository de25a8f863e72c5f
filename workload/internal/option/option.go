// Package option checks the range of an option, so that every package words a refusal in the same way.
// Pass several checks to cmp.Or to get the first error.
package option

import (
	"cmp"
	"fmt"
)

// AtLeast returns an error that names the option if its value is below least.
func AtLeast[T cmp.Ordered](name string, value, least T) error {
	if value < least {
		return fmt.Errorf("%s is %v: it must be at least %v", name, value, least)
	}
	return nil
}

// Between returns an error that names the option if its value is below least or above most.
func Between[T cmp.Ordered](name string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("%s is %v: it must be from %v to %v", name, value, least, most)
	}
	return nil
}
