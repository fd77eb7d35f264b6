#include "bindings/convert.h"

PYBIND11_MODULE(LLOE_MODULE, module) {
  lloe::bindings::bind_support(module);
  lloe::bindings::bind_oracles(module);
  lloe::bindings::bind_reference(module);
  lloe::bindings::bind_placement(module);
  lloe::bindings::bind_comparisons(module);
}
