TOOLS := $(CURDIR)/bin/tools

.PHONY: generate
generate:
	@hack/tools.sh controller-gen
	$(TOOLS)/controller-gen/bin/controller-gen object crd paths=./api/v1alpha1 output:crd:dir=config/crd
