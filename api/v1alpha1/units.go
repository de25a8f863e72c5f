package v1alpha1

import (
	"encoding/json"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The schemas of metav1.Duration and resource.Quantity admit values that those types cannot decode,
// and one such stored object stops the operator's watch for every guard. These types admit none.
//
// A Duration's schema lets an integer through only so that its rule can refuse it with the accepted form: no rule
// runs on a value of the wrong type. Rules on such fields fit the API server's cost budget from Kubernetes 1.34.

// Duration is a length of time such as 500ms, 30s, 5m or 1h30m. In Go it counts nanoseconds.
//
// +kubebuilder:validation:Type=""
// +kubebuilder:validation:Format=""
// +kubebuilder:validation:XIntOrString
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule=`type(self) == string && size(self) > 0 && self.matches('^([0-9]{1,5}([.][0-9]{1,3})?h)?([0-9]{1,7}([.][0-9]{1,3})?m)?([0-9]{1,9}([.][0-9]{1,3})?s)?([0-9]{1,9}ms)?$') && duration(self) < duration('100000h')`,message="must be a duration in h, m, s or ms, such as 30s, 5m or 1h30m, below 100000h (a day is 24h)"
type Duration int64

// Std returns d as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String writes d to the millisecond, as a person would: 5m, not 5m0s.
func (d Duration) String() string {
	text := d.Std().Round(time.Millisecond).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalJSON implements json.Marshaler.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.String()) }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var parsed metav1.Duration
	err := parsed.UnmarshalJSON(data)
	*d = Duration(parsed.Duration)
	return err
}

// Size is a number of bytes such as 512, 10Ki, 1.5Mi or 1Gi.
//
// +kubebuilder:validation:Type=""
// +kubebuilder:validation:Format=""
// +kubebuilder:validation:XIntOrString
// +kubebuilder:validation:MaxLength=16
// +kubebuilder:validation:XValidation:rule=`type(self) == int ? self >= 0 && self <= 2147483647 : self.matches('^[0-9]{1,13}(([.][0-9]{1,3})?(k|M|G|Ki|Mi|Gi))?$') && quantity(self).isLessThan(quantity('1Ti'))`,message="must be a size in bytes, such as 512, 10Ki, 1Mi or 3Gi (the units are Ki, Mi, Gi, k, M and G; from 2Gi up, use one), below 1024Gi"
type Size int64

// String writes s in the form that a manifest accepts.
func (s Size) String() string { return resource.NewQuantity(int64(s), resource.BinarySI).String() }

// MarshalJSON implements json.Marshaler.
func (s Size) MarshalJSON() ([]byte, error) { return json.Marshal(s.String()) }

// UnmarshalJSON implements json.Unmarshaler.
func (s *Size) UnmarshalJSON(data []byte) error {
	var parsed resource.Quantity
	err := parsed.UnmarshalJSON(data)
	*s = Size(parsed.Value())
	return err
}

// MilliCPU is an amount of processor time such as 100m, "0.5" or 2.
//
// +kubebuilder:validation:Type=""
// +kubebuilder:validation:Format=""
// +kubebuilder:validation:XIntOrString
// +kubebuilder:validation:MaxLength=16
// +kubebuilder:validation:XValidation:rule=`type(self) == int ? self >= 0 && self <= 999 : self.matches('^([0-9]{1,6}m|[0-9]{1,3}([.][0-9]{1,3})?)$')`,message="must be a number of CPUs, such as 100m or 2, below 1000"
type MilliCPU int64

// Quantity returns c as a container's resources hold it.
func (c MilliCPU) Quantity() *resource.Quantity {
	return resource.NewMilliQuantity(int64(c), resource.DecimalSI)
}

// MarshalJSON implements json.Marshaler.
func (c MilliCPU) MarshalJSON() ([]byte, error) { return c.Quantity().MarshalJSON() }

// UnmarshalJSON implements json.Unmarshaler.
func (c *MilliCPU) UnmarshalJSON(data []byte) error {
	var parsed resource.Quantity
	err := parsed.UnmarshalJSON(data)
	*c = MilliCPU(parsed.MilliValue())
	return err
}
