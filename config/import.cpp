#include "config/import.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "config/config.h"
#include "config/exports_file.h"
#include "proto/text.h"

namespace rdmarpc::config {
namespace {

/// They ask for what the daemon does anyway.
constexpr auto kUsualOptions = std::to_array<std::string_view>(
    {"sync", "no_subtree_check", "wdelay", "no_wdelay", "nohide", "acl", "no_pnfs"});
constexpr auto kLostOptions = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"async", "every change is flushed before its reply"},
    {"fsid", "an export's path stands for its file system"},
    {"subtree_check", "a file that leaves the export goes stale where the daemon can tell"},
    {"hide", "a client can walk into any inner export that admits it"},
    {"no_acl", "ACLs are always served"},
    {"nordirplus", "READDIRPLUS is always served"},
    {"sec", "there is only AUTH_SYS"},
    {"xprtsec", "there is no TLS"},
});

/// One client's options, with nfsd's defaults.
struct Options {
  bool read_only = true;
  bool root_squash = true;
  bool all_squash = false;
  bool secure = true;
  bool crossmnt = false;
  std::uint32_t uid = nfs::kNobody;
  std::uint32_t gid = nfs::kNobody;
  std::optional<std::string> mount_point;  ///< Empty for the export's own path.
  bool operator==(const Options&) const = default;
};

struct Switch {
  std::string_view on;
  std::string_view off;
  bool Options::* value;
  bool follows_flavor;  ///< After sec=, it is for those flavors alone.
};
constexpr std::array kSwitches{Switch{"ro", "rw", &Options::read_only, true},
                               Switch{"root_squash", "no_root_squash", &Options::root_squash, true},
                               Switch{"all_squash", "no_all_squash", &Options::all_squash, true},
                               Switch{"secure", "insecure", &Options::secure, true},
                               Switch{"crossmnt", "nocrossmnt", &Options::crossmnt, false}};

struct Table {
  std::string path;
  std::vector<std::string> clients;
  Options options;
};

bool lists(const std::string& colon_list, const std::string& item) {
  return (':' + colon_list + ':').find(':' + item + ':') != std::string::npos;
}

/// Among ranges, and among wildcards, nfsd takes the first that matches.
bool overrules(const std::string& earlier, const std::string& later) {
  const Result<Network> wide = Network::parse(earlier);
  const Result<Network> narrow = Network::parse(later);
  if (wide && narrow) {
    return wide->covers(*narrow) && (later.find('/') != std::string::npos || narrow->covers(*wide));
  }
  const bool is_wildcard = later.find_first_of("*?[") != std::string::npos;
  return strcasecmp(earlier.c_str(), later.c_str()) == 0 ||
         (is_wildcard && earlier != "*" && later != "*" &&
          fnmatch(earlier.c_str(), later.c_str(), FNM_CASEFOLD) == 0);
}

/// Whether a host could match both, which nfsd would give to the earlier and we to the later.
bool may_swap(const std::string& earlier, const std::string& later) {
  constexpr std::string_view kWildcards = "*?[]";
  const auto is_wildcard = [&](const std::string& text) {
    return text != "*" && text.find_first_of(kWildcards) != std::string::npos;
  };
  if (is_wildcard(earlier) && is_wildcard(later)) {
    const std::size_t tail = std::min(earlier.size() - earlier.find_last_of(kWildcards),
                                      later.size() - later.find_last_of(kWildcards)) -
                             1;
    return later.size() > earlier.size() &&
           strcasecmp(&earlier[earlier.size() - tail], &later[later.size() - tail]) == 0;
  }
  const Result<nfs::HostPattern> name = nfs::HostPattern::parse(earlier);
  const Result<Network> address = Network::parse(later);
  return name && name->kind() == nfs::HostPattern::Kind::kName && address &&
         address->host_bits() == 0;
}

class Import {
 public:
  void add(ExportsEntry entry) {
    if (entry.client.empty()) {
      warn(entry, "a path or options without a client are for every host");
      entry.client = "*";
    }
    const std::optional<Options> options = options_of(entry);
    if (!options || entry.client.starts_with("gss/")) {
      return leave_out(entry, "it needs Kerberos or TLS");
    }
    if (const Result<> client = Export().add_client(entry.client); !client) {
      return leave_out(entry, client.error().message);
    }
    if (printable(entry.path) != entry.path) {
      return leave_out(entry, "its path is not printable UTF-8; give it with --export");
    }
    const std::filesystem::path normal = std::filesystem::path(entry.path).lexically_normal();
    add_client(entry, normal.has_filename() ? normal : normal.parent_path(), *options);
  }

  void print(std::ostream& toml, std::ostream& warnings) {
    if (std::ranges::any_of(tables_, [](const Table& table) { return table.options.secure; })) {
      warnings_.emplace_back(
          "'secure', nfsd's default, becomes privileged_port. It does not bind RDMA clients: any "
          "user of an admitted host can connect over RDMA, and claim to be any other");
    }
    warnings_.emplace_back(tables_.empty()
                               ? "there are no exports"
                               : "add manage_gids = true to each table if /etc/nfs.conf has "
                                 "manage-gids, as Debian's does");
    for (const std::string& warning : warnings_) warnings << "warning: " << warning << '\n';
    for (const Table& table : tables_) toml << text_of(table);
  }

 private:
  void warn(const ExportsEntry& entry, std::string_view what) {
    std::string warning = fmt::format("{}: {}", entry.place, what);
    if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(std::move(warning));
  }

  void warn_of_swap(const ExportsEntry& entry, const std::string& earlier) {
    warn(entry, fmt::format("a host that matches both {} and {} gets the first one's options from "
                            "nfsd, and the second one's here",
                            in_quotes(earlier), in_quotes(entry.client)));
  }

  void leave_out(const ExportsEntry& entry, std::string_view why) {
    warn(entry, fmt::format("{} of {} is left out, so any wider rule applies to it: {}",
                            in_quotes(entry.client), in_quotes(entry.path), why));
  }

  static std::uint32_t id_in(const ExportsEntry& entry, std::string_view value) {
    std::int64_t id = 0;
    const auto [end, error] = std::from_chars(value.begin(), value.end(), id);
    if (error == std::errc() && end == value.end() && id >= INT32_MIN && id < UINT32_MAX &&
        id != -1)
      return static_cast<std::uint32_t>(id);
    throw Exception({ErrorKind::kInvalid, fmt::format("{}: {} is not a user's or a group's number",
                                                      entry.place, in_quotes(value))});
  }

  /// False if it has no counterpart.
  static bool apply(const ExportsEntry& entry, const std::string& name, const std::string& value,
                    bool is_for_sys, Options& options) {
    for (const Switch& known : kSwitches) {
      if (name != known.on && name != known.off) continue;
      if (is_for_sys || !known.follows_flavor) options.*known.value = name == known.on;
      return true;
    }
    if (name == "anonuid" || name == "anongid") {
      (name == "anonuid" ? options.uid : options.gid) = id_in(entry, value);
      return true;
    }
    if (name == "mountpoint" || name == "mp") {
      const bool is_path = value.empty() || (value.starts_with('/') && printable(value) == value);
      options.mount_point = is_path ? value : "";
      return is_path;
    }
    return std::ranges::count(kUsualOptions, name) > 0 || (name == "sec" && value == "sys") ||
           (name == "xprtsec" && value == "none");
  }

  /// Nothing if the client may not use AUTH_SYS in the clear.
  std::optional<Options> options_of(const ExportsEntry& entry) {
    Options options;
    std::optional<bool> allows_sys;
    bool is_for_sys = true;
    bool allows_clear = true;
    for (const std::string& option : entry.options) {
      const std::string name = option.substr(0, option.find('='));
      const std::string value = option.substr(std::min(name.size() + 1, option.size()));
      if (name == "sec") {
        is_for_sys = lists(value, "sys") || lists(value, "unix");
        allows_sys = allows_sys.value_or(false) || is_for_sys;
      }
      if (name == "xprtsec") allows_clear = lists(value, "none");
      if (apply(entry, name, value, is_for_sys, options)) continue;
      const auto* const lost =
          std::ranges::find(kLostOptions, name, [](auto each) { return each.first; });
      warn(entry,
           fmt::format("{} is not carried over: {}", in_quotes(option),
                       lost != kLostOptions.end() ? lost->second : "there is nothing like it"));
    }
    if (allows_sys == false || !allows_clear) return std::nullopt;
    return options;
  }

  void add_client(const ExportsEntry& entry, const std::string& path, const Options& options) {
    for (const Table& table : tables_) {
      for (const std::string& earlier : table.clients) {
        if (table.path != path) continue;
        if (!overrules(earlier, entry.client)) {
          if (table.options != options && may_swap(earlier, entry.client))
            warn_of_swap(entry, earlier);
          continue;
        }
        return warn(
            entry,
            fmt::format("{} of {} is left out, since nfsd gives it the options of the earlier {}",
                        in_quotes(entry.client), in_quotes(path), in_quotes(earlier)));
      }
    }
    if (tables_.empty() || tables_.back().path != path || tables_.back().options != options) {
      tables_.push_back({path, {}, options});
    }
    tables_.back().clients.push_back(entry.client);
  }

  /// For printable text, in_quotes() gives a TOML string.
  static std::string text_of(const Table& table) {
    const Options& options = table.options;
    const Squash squash = options.root_squash ? Squash::kRoot : Squash::kNone;
    std::string text = fmt::format(
        "\n[[export]]\npath = {}\nclients = [\"{}\"]\nread_only = {}\nsquash = \"{}\"\n"
        "privileged_port = {}\n",
        in_quotes(table.path), fmt::join(table.clients, "\", \""), options.read_only,
        kSquashNames.at(static_cast<std::size_t>(options.all_squash ? Squash::kAll : squash)),
        options.secure);
    if (options.uid != nfs::kNobody) text += fmt::format("anonymous_uid = {}\n", options.uid);
    if (options.gid != nfs::kNobody) text += fmt::format("anonymous_gid = {}\n", options.gid);
    if (options.crossmnt) text += "crossmnt = true\n";
    if (const std::optional<std::string>& place = options.mount_point) {
      text += fmt::format("mountpoint = {}\n", place->empty() ? "true" : in_quotes(*place));
    }
    return text;
  }

  std::vector<Table> tables_;
  std::vector<std::string> warnings_;
};

}  // namespace

void import_exports(const std::vector<std::string>& files, std::ostream& toml,
                    std::ostream& warnings) {
  Import all;
  for (const std::string& file : files) {
    for (ExportsEntry& entry : read_exports_file(file)) all.add(std::move(entry));
  }
  all.print(toml, warnings);
}

}  // namespace rdmarpc::config
