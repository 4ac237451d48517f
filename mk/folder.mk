# A folder with very many records. Its other tests run with the crate's.

.PHONY: soak-folder

soak: soak-folder
soak-folder:
	$(CARGO) test --locked --features full --test client -- --ignored --nocapture folder::
