// ShortKernelName: what a kernel does, without what its library and its compiler added.
#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/numbers.h"
#include "base/strings.h"
#include "gpu/cpp_name.h"
#include "gpu/kernel_names.h"

namespace purlin {
namespace {

// Longer template arguments would crowd the name out of a table's column. The value is judgement.
constexpr size_t kMaxArgumentBytes = 48;
// Bounds the recursion on a damaged name. By judgement, real wrappers nest less deeply.
constexpr int kMaxDepth = 8;

// A library's kernel that only runs a functor, which is among its template arguments.
struct Launcher {
  std::string_view library;  // the start of the outermost namespace
  std::string_view kernel;   // a part of the kernel's own name
  std::string_view label;
};

constexpr auto kLaunchers = std::to_array<Launcher>({
    {"RAJA", "forall", "RAJA forall"},
    {"RAJA", "KernelLauncher", "RAJA kernel"},
    {"RAJA", "launch", "RAJA launch"},
    {"amrex", "launch_global", "AMReX"},
    {"at", "elementwise_kernel", "elementwise"},
    {"at", "reduce_kernel", "reduce"},
    {"at", "multi_tensor_apply_kernel", "multi-tensor"},
    {"ck_tile", "kentry", ""},
    {"cutlass", "Kernel", ""},
    {"cutlass", "device_kernel", ""},
});

// Starts of names that only wrap a functor, or stand beside it.
constexpr auto kWrappers = std::to_array<std::string_view>(
    {"CombinedFunctorReducer", "CombinedReductionFunctorWrapper", "CudaFunctorAdapter",
     "gpu_kernel_impl", "gpu_index_kernel", "AUnaryFunctor", "BUnaryFunctor", "BinaryFunctor",
     "func_wrapper_t", "ReduceOp", "TensorListMetadata", "TensorListScalarListMetadata",
     "ParallelFor", "__nv_"});
constexpr auto kPlumbing = std::to_array<std::string_view>({"RAJA", "camp", "std", "c10"});
constexpr auto kBuiltIn = std::to_array<std::string_view>(
    {"bool", "char", "double", "false", "float", "int", "long", "short", "signed", "true",
     "unsigned", "void", "__half", "_Float16", "__hip_bfloat16"});

constexpr auto kKokkosPatterns = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"ParallelFor", "parallel_for"},
    {"ParallelReduce", "parallel_reduce"},
    {"ParallelScan", "parallel_scan"},
});

// The longer of two codes that start alike comes first.
constexpr auto kTensileTypes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"F8", "fp8"},
    {"F6", "fp6"},
    {"F4", "fp4"},
    {"B8", "bf8"},
    {"I8", "int8"},
    {"4xi8", "int8"},
    {"B", "bf16"},
    {"H", "fp16"},
    {"S", "fp32"},
    {"D", "fp64"},
    {"C", "complex64"},
    {"Z", "complex128"},
});

std::string Labelled(const std::string& name, std::string_view label) {
  return label.empty() ? name : StrCat(name, " [", label, "]");
}

// With its template arguments, less their namespaces, if they are few and plain.
std::string WithPlainArguments(const NamePart& part) {
  std::string arguments;
  for (std::string_view argument : TemplateArguments(part)) {
    if (argument.starts_with('(') && !argument.starts_with("(anonymous")) {
      argument.remove_prefix(argument.rfind(')') + 1);  // the cast before an enumerator's value
    }
    argument = NameParts(argument).back().text;
    StrAppend(&arguments, arguments.empty() ? "" : ", ", argument);
    if (argument.empty() || argument.find_first_of(":({'") != std::string_view::npos ||
        arguments.size() > kMaxArgumentBytes) {
      return std::string(part.identifier);
    }
  }
  return arguments.empty() ? std::string(part.identifier)
                           : StrCat(part.identifier, "<", arguments, ">");
}

// A lambda goes by the function that it was written in, and by the class of a method.
std::string NameOfLambda(std::span<const NamePart> parts, size_t function, int number) {
  std::string name(parts[function].identifier);
  const std::string_view scope = function > 0 ? parts[function - 1].identifier : "";
  if (!scope.empty() && absl::ascii_isupper(scope.front()) && scope != "Impl") {
    name = StrCat(scope, "::", name);
  }
  return number > 1 ? StrCat(name, "#", number) : name;
}

std::string NameOfFunctor(std::string_view type, int depth);

std::string FirstFunctor(const NamePart& part, int depth) {
  if (depth == kMaxDepth) return {};
  for (const std::string_view argument : TemplateArguments(part)) {
    if (std::string name = NameOfFunctor(argument, depth + 1); !name.empty()) return name;
  }
  return {};
}

// nvcc writes a lambda as __nv_dl_tag<TYPE OF FUNCTION, &FUNCTION, NUMBER>.
std::string NameOfNvccLambda(const NamePart& tag) {
  const std::vector<std::string_view> arguments = TemplateArguments(tag);
  if (arguments.size() < 3) return {};
  std::string_view function = arguments[1];
  for (const std::string_view prefix : {"&", "(", "void "}) {
    if (function.starts_with(prefix)) function.remove_prefix(prefix.size());
  }
  const std::vector<NamePart> parts = NameParts(function);
  const int64_t number = ParseInt(arguments[2].substr(0, arguments[2].find('u'))).value_or(1);
  return NameOfLambda(parts, parts.size() - 1, static_cast<int>(number));
}

// Empty if the type is no functor, and holds none.
std::string NameOfFunctor(std::string_view type, int depth) {
  if (type.starts_with("void ")) type.remove_prefix(5);
  const std::vector<NamePart> parts = NameParts(type);
  const size_t lambda = std::ranges::find_if(parts, LambdaNumber) - parts.begin();
  size_t own = std::max<size_t>(lambda, 1) - 1;
  while (own > 0 && parts[own].identifier == "operator") --own;
  const NamePart& part = parts[own];
  const std::string_view name = part.identifier;

  if (name == "__nv_dl_tag") return NameOfNvccLambda(part);
  if (std::ranges::count(kPlumbing, parts.front().identifier) > 0 ||
      std::ranges::any_of(kWrappers, [&](std::string_view w) { return name.starts_with(w); })) {
    return FirstFunctor(part, depth);
  }
  if (name.empty() || absl::ascii_isdigit(name.front()) || std::ranges::count(kBuiltIn, name) > 0 ||
      part.text.ends_with('*')) {
    return {};
  }
  return lambda < parts.size() ? NameOfLambda(parts, own, LambdaNumber(parts[lambda]))
                               : WithPlainArguments(part);
}

// The kernel's argument is PATTERN<FUNCTOR, POLICY<..., TAG>, ...>. A tag picks one of the
// functor's operators.
std::string KokkosName(const NamePart& kernel) {
  const NamePart driver = NameParts(SplitOutsideBrackets(kernel.arguments, ",").front()).back();
  const auto* const pattern = std::ranges::find_if(
      kKokkosPatterns, [&](const auto& each) { return driver.identifier.starts_with(each.first); });
  const std::vector<std::string_view> arguments = TemplateArguments(driver);
  if (pattern == kKokkosPatterns.end() || arguments.size() < 2) return {};
  std::string name = NameOfFunctor(arguments[0], 0);
  if (name.empty()) return {};
  for (const std::string_view trait : TemplateArguments(NameParts(arguments[1]).back())) {
    const std::string tag = trait.starts_with("Kokkos::") ? "" : NameOfFunctor(trait, 0);
    if (!tag.empty()) name = StrCat(name.substr(0, name.find('<')), "/", tag);
  }
  return Labelled(name, pattern->second);
}

// Empty unless `name` is a function's signature, as a label that replaced it is not.
std::string FunctionName(std::string_view name) {
  const bool returns = name.starts_with("void ");
  if (returns) name.remove_prefix(5);
  if (!returns && (!name.ends_with(')') || SplitOutsideBrackets(name, " ").size() > 1)) return {};
  const std::vector<NamePart> parts = NameParts(name);
  const NamePart& kernel = parts.back();
  const std::string_view library = parts.front().identifier;
  if (kernel.identifier.empty()) return {};

  if (library == "Kokkos" && Contains(kernel.identifier, "_parallel_launch_")) {
    if (std::string found = KokkosName(kernel); !found.empty()) return found;
  }
  for (const Launcher& launcher : kLaunchers) {
    if (!library.starts_with(launcher.library) || !Contains(kernel.identifier, launcher.kernel)) {
      continue;
    }
    const std::string functor = FirstFunctor(kernel, 0);
    if (!functor.empty()) return Labelled(functor, launcher.label);
  }
  return WithPlainArguments(kernel);
}

// Cijk_Alik_Bljk_BBS_BH_MT128x64x32_...: the order of A's and B's indices tells which is
// transposed, then come the types and, later, the tile.
std::string TensileName(std::string_view name) {
  std::vector<std::string_view> words = Split(name, '_');
  if (!words.empty() && words.front() == "Custom") words.erase(words.begin());
  const auto tile = std::ranges::find_if(
      words, [](std::string_view word) { return word.starts_with("MT") && Contains(word, "x"); });
  if (words.size() < 5 || words[0] != "Cijk" || tile == words.end()) return {};
  const auto* const type = std::ranges::find_if(
      kTensileTypes, [&](const auto& each) { return words[3].starts_with(each.first); });
  const auto layout = [](std::string_view operand, std::string_view plain) {
    if (operand.ends_with('C')) return "C";
    return operand == plain ? "N" : "T";
  };
  return StrCat("GEMM ", type == kTensileTypes.end() ? words[3] : type->second, " ",
                layout(words[1], "Ailk"), layout(words[2], "Bljk"), " ", tile->substr(2),
                " [Tensile]");
}

// Takes the LENGTH NAME pairs at the start of `rest`, and returns the last name.
std::string_view TakeMangledName(std::string_view& rest) {
  std::string_view name;
  while (true) {
    const size_t digits = rest.find_first_not_of("0123456789");
    const int64_t length = ParseInt(rest.substr(0, digits)).value_or(0);
    if (length <= 0 || digits == std::string_view::npos ||
        std::cmp_greater(length, rest.size() - digits)) {
      return name;
    }
    name = rest.substr(digits, length);
    rest.remove_prefix(digits + length);
  }
}

// Profilers leave a name mangled when their demangler fails on it, so only its start is read.
std::string MangledName(std::string_view name) {
  if (!name.starts_with("_Z")) return {};
  std::string_view rest = name.substr(std::min(name.find_first_not_of("_ZNL"), name.size()));
  std::string_view own = TakeMangledName(rest);
  if (const size_t inner = rest.find("NS_"); own == "kentry" && inner != std::string_view::npos) {
    rest.remove_prefix(inner + 3);
    own = TakeMangledName(rest);
  }
  return std::string(own);
}

// __omp_offloading_DEVICE_FILE_FUNCTION_lLINE. Flang spells a function _QMmodulePprocedure.
std::string OpenMpName(std::string_view name) {
  constexpr std::string_view kPrefix = "__omp_offloading_";
  if (!name.starts_with(kPrefix)) return {};
  name.remove_prefix(kPrefix.size());
  for (int ids = 0; ids < 2; ++ids) name.remove_prefix(name.find('_') + 1);
  const size_t line = name.rfind("_l");
  if (line == std::string_view::npos) return {};
  std::string_view function = name.substr(0, line);
  if (function.starts_with("_Q")) {
    function.remove_prefix(function.find_last_of("QMPF") + 1);
  }
  const std::string demangled = MangledName(function);
  return StrCat(demangled.empty() ? function : std::string_view(demangled), ":",
                name.substr(line + 2), " [OpenMP]");
}

}  // namespace

std::string ShortKernelName(std::string_view name) {
  name = WithoutDescriptorSuffix(name);
  for (const auto shorten : {TensileName, OpenMpName, MangledName, FunctionName}) {
    if (std::string found = shorten(name); !found.empty()) return found;
  }
  return std::string(name);
}

}  // namespace purlin
