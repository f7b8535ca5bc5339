#include "daemon/listeners.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <set>

namespace rdmarpc {
namespace {

bool is_ipv6(const transport::Url& url) { return url.host.find(':') != std::string::npos; }
bool is_wildcard(const transport::Url& url) { return url.host == "0.0.0.0" || url.host == "::"; }
bool is_tcp(const transport::Url& url) { return !url.scheme->is_rdma(); }
std::string bracketed(const transport::Url& url) {
  return is_ipv6(url) ? "[" + url.host + "]" : url.host;
}

std::vector<transport::Url> parse_all(const std::vector<std::string>& listeners) {
  std::vector<transport::Url> urls;
  urls.reserve(listeners.size());
  for (const std::string& text : listeners) urls.push_back(transport::parse_url(text).value());
  return urls;
}

/// How a client names the host.
std::string reachable_name(const transport::Url& url) {
  std::array<char, HOST_NAME_MAX + 1> name{};
  return is_wildcard(url) && gethostname(name.data(), name.size()) == 0 ? name.data()
                                                                        : bracketed(url);
}

/// As bash reads it.
std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("/._-:+,@%=").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string escaped;
  for (const char c : text) {
    const bool shows = c >= ' ' && c <= '~' && c != '\'' && c != '\\';
    escaped += shows ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<std::uint8_t>(c));
  }
  return fmt::format("{}'{}'", escaped == text ? "" : "$", escaped);
}

/// They name the TCP listener that best fits this one's address.
std::string options_for_mountd(const std::vector<transport::Url>& urls, const transport::Url& url) {
  const transport::Url& mount =
      *std::ranges::max_element(urls, {}, [&](const transport::Url& other) {
        return std::tuple(is_tcp(other), &other == &url, other.host == url.host,
                          is_ipv6(other) == is_ipv6(url), is_wildcard(other));
      });
  const bool same_host = mount.host == url.host || is_wildcard(mount);
  return fmt::format(",mountproto=tcp{},mountport={}{}", is_ipv6(mount) ? "6" : "", mount.port,
                     same_host ? "" : ",mounthost=" + mount.host);
}

}  // namespace

std::vector<std::string> urls_of(const Server& server) {
  std::vector<std::string> urls;
  for (ListenerStatus& listener : server.listeners()) urls.push_back(std::move(listener.url));
  return urls;
}

void open_listeners(Server& server, const config::Config& config) {
  // Beside a listener that needs none, a device may come later. Otherwise nothing would be served.
  // systemd is not told that it is ready meanwhile, and a device can be late at boot.
  const bool patient = secure_getenv("NOTIFY_SOCKET") != nullptr ||
                       std::ranges::any_of(parse_all(config.listen), [](const transport::Url& url) {
                         return !url.scheme->needs_device;
                       });
  for (const std::string& url : config.listen) {
    server.listen(url, patient || config.wait_for_device ? IfNoDevice::kWait : IfNoDevice::kFail)
        .value();
  }
}

void open_mount_listeners(Server& server, const config::Config& config) {
  if (std::ranges::any_of(parse_all(config.listen), is_tcp)) return;
  const std::vector<transport::Url> urls = parse_all(urls_of(server));

  std::set<std::string> hosts;
  for (const transport::Url& url : urls) {
    if (is_tcp(url)) hosts.insert(url.host);
  }
  for (const transport::Url& url : urls) {
    const bool covered =
        !is_wildcard(url) && std::ranges::any_of(urls, [&](const transport::Url& other) {
          return is_wildcard(other) && is_ipv6(other) == is_ipv6(url);
        });
    if (covered || !hosts.insert(url.host).second) continue;
    const Result<std::string> added =
        server.listen(fmt::format("tcp://{}:{}", bracketed(url), config::kMountPort));
    if (!added) {
      throw Exception({added.error().kind,
                       added.error().message +
                           "; MOUNT needs TCP, so add tcp://HOST:PORT to 'listen' (--listen)"});
    }
  }
}

std::vector<std::string> mount_commands(const config::Config& config,
                                        const std::vector<std::string>& listeners,
                                        const std::string& path) {
  const std::vector<transport::Url> urls = parse_all(listeners);
  std::vector<std::string> commands;
  const auto add = [&](std::string_view version, const transport::Url& url, std::string_view more) {
    commands.push_back(fmt::format("mount -t nfs -o vers={},proto={}{},port={}{} {} /mnt", version,
                                   url.scheme->netid, is_ipv6(url) ? "6" : "", url.port, more,
                                   shell_word(reachable_name(url) + ":" + path)));
  };
  for (const transport::Url& url : urls) {
    if (config.nfs4) add("4.2", url, "");
  }
  for (const transport::Url& url : urls) {
    if (config.nfs3) add("3", url, options_for_mountd(urls, url) + ",nolock");
  }
  return commands;
}

std::string_view why_unreachable(const std::vector<std::string>& listeners,
                                 const std::vector<std::string>& clients) {
  const auto is_loopback = [](std::string_view address) {
    return address.starts_with("127.") || address == "::1" || address == "localhost";
  };
  const bool listens_widely =
      !std::ranges::all_of(parse_all(listeners), is_loopback, &transport::Url::host);
  const bool admits_widely = !std::ranges::all_of(clients, is_loopback);
  if (listens_widely == admits_widely) return {};
  return admits_widely ? "every listener is on loopback; other hosts need this one's address in "
                         "'listen' (--listen)"
                       : "it admits only loopback; other addresses, even this host's own, must be "
                         "in 'clients' (--allow)";
}

}  // namespace rdmarpc
