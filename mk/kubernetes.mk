# The Kubernetes store. Debian has no kube-apiserver, so the tests that need one are not part of
# `make test`.

KUBERNETES ?= $(CARGO_TARGET_DIR)/kubernetes/bin
export TSLOCK_TEST_KUBERNETES := $(KUBERNETES)
# No test may find the cluster that this machine uses, or runs in.
export KUBECONFIG := /dev/null
export KUBERNETES_SERVICE_HOST :=
export KUBERNETES_SERVICE_PORT :=
KUBERNETES_TESTS := $(CARGO) test --locked --features full --no-fail-fast
.PHONY: test-kubernetes bench-kubernetes

# Only the tests that stop the server start their own.
test-kubernetes: packages $(KUBERNETES)/kube-apiserver
	$(KUBERNETES_TESTS) --test kubernetes --test conformance --no-run
	PYTHONPATH=tests $(PYTHON) -B -m harness.share_kubernetes $(KUBERNETES_TESTS) --test kubernetes \
		--test conformance -- --ignored --test-threads=4 --skip restart --skip frozen \
		--skip mongodb:: --skip dynamodb:: --skip mysql_cluster::
	$(KUBERNETES_TESTS) --test conformance -- --ignored \
		kubernetes::a_restart kubernetes::a_holder_from_before_a_restart kubernetes::a_dead_or_frozen

.PHONY: soak-old-kubernetes
RUST_SOAKS += soak-old-kubernetes
soak-old-kubernetes: packages $(foreach it,1.24 1.25,$(CARGO_TARGET_DIR)/kubernetes-$(it)/bin/kube-apiserver)
	for version in 1.24 1.25; do \
		TSLOCK_TEST_KUBERNETES=$(CARGO_TARGET_DIR)/kubernetes-$$version/bin \
			$(KUBERNETES_TESTS) --test kubernetes -- --ignored a_renewal_either || exit; \
	done

$(CARGO_TARGET_DIR)/kubernetes-%/bin/kube-apiserver:
	micromamba create --yes --quiet --prefix $(CARGO_TARGET_DIR)/kubernetes-$* \
		--channel conda-forge kubernetes-server=$* kubernetes-client=$*

soak-torture: $(KUBERNETES)/kube-apiserver

BENCHES += bench-kubernetes
bench-kubernetes: packages $(KUBERNETES)/kube-apiserver
	mkdir -p $(CARGO_TARGET_DIR)/bench
	$(CARGO) bench --locked --features full --bench replay -- kubernetes \
		> $(CARGO_TARGET_DIR)/bench/kubernetes.jsonl

$(CARGO_TARGET_DIR)/kubernetes/bin/kube-apiserver:
	@command -v micromamba >/dev/null || { echo "install micromamba, or set KUBERNETES to" \
		"a folder with kube-apiserver and kubectl" >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(CARGO_TARGET_DIR)/kubernetes \
		--channel conda-forge kubernetes-server=1.34 kubernetes-client=1.34
