package cache

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// nullMarker is what Redis holds for an id that does not exist. It is not JSON, so no value looks like it.
	nullMarker    = "__nil__"
	compressAbove = 10 << 10
	maxValueSize  = 64 << 20
	// zstdMagic starts every Zstandard frame, and no JSON.
	zstdMagic = "\x28\xb5\x2f\xfd"
)

// The constructors fail only on bad options.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithLowerEncoderMem(true), zstd.WithWindowSize(1<<20))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxValueSize))
		return decoder
	})
)

// encode returns what Redis is to hold, and the length of the value's JSON.
func encode[V any](value V, found bool) (data []byte, size int, err error) {
	if !found {
		return []byte(nullMarker), 0, nil
	}
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(&value); err != nil {
		return nil, 0, err
	}
	data = bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
	size = len(data)
	switch {
	case size > maxValueSize:
		return nil, 0, fmt.Errorf("its JSON takes %d bytes: the limit is %d", size, maxValueSize)
	case size > compressAbove:
		data = compressor().EncodeAll(data, nil)
	}
	return data, size, nil
}

// decode is the inverse of encode. It returns ErrNotFound for the null marker.
func decode[V any](data []byte) (value V, size int, err error) {
	if string(data) == nullMarker {
		return value, 0, ErrNotFound
	}
	if bytes.HasPrefix(data, []byte(zstdMagic)) {
		data, err = decompressor().DecodeAll(data, nil)
		if err != nil {
			return value, 0, err
		}
	}
	err = json.Unmarshal(data, &value)
	return value, len(data), err
}
