purlin_library(base absl::flat_hash_map absl::flat_hash_set absl::statusor absl::str_format
               absl::strings absl::time FastFloat::fast_float PkgConfig::libisal
               PkgConfig::libxxhash hwy::hwy)
