#include "cli/config_file.h"

#include <yaml-cpp/yaml.h>

#include "base/strings.h"
#include "base/text_file.h"

namespace purlin {
namespace {

absl::Status AddSetting(const CommandSpec& command, std::string name, const YAML::Node& value,
                        Flags& flags) {
  std::ranges::replace(name, '_', '-');
  const FlagSpec* flag = command.FindFlag(Lower(name));
  if (flag == nullptr || flag->use == FlagSpec::Use::kConfigFile)
    return InvalidArgument("%s has no setting '%s'", command.name, name);
  if (flags.all().contains(flag->key())) return InvalidArgument("%s is set twice", name);
  if (flag->takes == FlagSpec::Takes::kNothing) {
    bool on = false;
    if (!YAML::convert<bool>::decode(value, on))
      return InvalidArgument("%s is true or false", name);
    if (on) flags.Add(flag->key());
  } else if (value.IsScalar()) {
    flags.Add(flag->key(), {value.Scalar()});
  } else if (value.IsSequence() && flag->takes == FlagSpec::Takes::kRepeated) {
    flags.Add(flag->key(), value.as<std::vector<std::string>>());
  } else if (value.IsSequence() && flag->value_name.ends_with("[,...]")) {
    flags.Add(flag->key(), {Join(value.as<std::vector<std::string>>(), ",")});
  } else {
    return InvalidArgument("%s takes one value: %s", name, flag->value_name);
  }
  return absl::OkStatus();
}

}  // namespace

void BindConfigFlag(FlagSet& flags) {
  flags
      .AddUnbound("--config", "FILE",
                  "A YAML file of these flags, as NAME: VALUE; the command line wins")
      .As(FlagSpec::Use::kConfigFile);
}

absl::StatusOr<Flags> ReadConfigFile(const CommandSpec& command, const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, 1 << 20));
  Flags flags;
  try {
    const YAML::Node root = YAML::Load(text);
    if (!root.IsMap() && !root.IsNull())
      return InvalidArgument("%s: expected lines of NAME: VALUE", path);
    for (const auto& entry : root) {
      RETURN_IF_ERROR(WithContext(AddSetting(command, entry.first.Scalar(), entry.second, flags),
                                  StrCat(path, ", line ", entry.first.Mark().line + 1)));
    }
  } catch (const YAML::Exception& error) {
    return InvalidArgument("%s, line %d: %s", path, error.mark.line + 1, error.msg);
  }
  RETURN_IF_ERROR(WithContext(ValidateFlags(command, flags), path));
  return flags;
}

}  // namespace purlin
