#include "rpc/client/destination.h"

#include <fmt/core.h>

#include "rpc/channel/outbound_message.h"

namespace rdmarpc::detail {
namespace {

constexpr std::uint32_t kMaxConnections = 64;
constexpr transport::Duration kLeastPatience = std::chrono::seconds(1);
constexpr transport::Duration kMostPatience = std::chrono::seconds(10);

Result<> check_options(const ClientOptions& options) {
  if (options.connections < 1 || options.connections > kMaxConnections || options.credits < 1 ||
      options.credits > transport::kMaxCredits ||
      options.max_reply_bytes > channel::kMaxMessageBytes) {
    return Error{ErrorKind::kInvalid,
                 "a client takes 1 to 64 connections, 1 to 4,096 credits and replies up to 1 GiB"};
  }
  if (options.reverse_credits > transport::kMaxCredits) {
    return Error{ErrorKind::kInvalid, "a client takes up to 4,096 reverse credits"};
  }
  if (options.threads < 1 || options.threads > options.connections ||
      (options.threads > 1 && options.loop != nullptr)) {
    return Error{ErrorKind::kInvalid,
                 "a client takes from 1 thread to one for each connection, and only 1 with a loop"};
  }
  return {};
}

Result<std::vector<transport::SocketAddress>> resolve_for_source(const transport::Url& url) {
  Result<std::vector<transport::SocketAddress>> found = transport::resolve(url.host, url.port);
  const std::optional<transport::SocketAddress>& source = url.tuning.source;
  if (!found || !source) return found;
  std::erase_if(*found, [&](const auto& each) { return each.family() != source->family(); });
  if (!found->empty()) return found;
  return Error{ErrorKind::kInvalid, "source and the host must both be IPv4, or both IPv6"};
}

std::string name_of(const transport::Url& url) {
  const bool is_ipv6 = url.host.find(':') != std::string::npos;
  return fmt::format("{}://{}:{}", url.scheme->name, is_ipv6 ? '[' + url.host + ']' : url.host,
                     url.port);
}

Result<std::vector<ListedAddress>> resolve_all(const std::vector<transport::Url>& urls,
                                               bool spreads) {
  std::vector<ListedAddress> all;
  for (const transport::Url& url : urls) {
    const Result<std::vector<transport::SocketAddress>> found = resolve_for_source(url);
    if (!found) return found.error();
    if (!spreads) {
      all.push_back({name_of(url), *found});
      continue;
    }
    for (const transport::SocketAddress& address : *found) {
      const std::string name = fmt::format("{}://{}", url.scheme->name, address.to_string());
      if (all.size() < transport::kMaxAddresses &&
          std::ranges::count(all, name, &ListedAddress::name) == 0) {
        all.push_back({name, {address}});
      }
    }
  }
  return all;
}

}  // namespace

Result<Destination> find_destination(std::string_view url, const ClientOptions& options) {
  if (const Result<> valid = check_options(options); !valid) return valid.error();
  const Result<std::vector<transport::Url>> urls = transport::parse_url_list(url);
  if (!urls) return urls.error();
  const transport::Tuning& tuning = urls->front().tuning;
  if (tuning.ord || tuning.throttle) {
    return Error{ErrorKind::kInvalid,
                 "ord and throttle are a listener's settings; a client has ird"};
  }
  Result<std::vector<ListedAddress>> addresses =
      resolve_all(*urls, tuning.spread.value_or(options.spread));
  if (!addresses) return addresses.error();

  Destination destination{
      .name = std::string(url.substr(0, url.find('?'))),
      .addresses = *std::move(addresses),
      .settings = channel::client_settings(urls->front(), options.credits, options.max_reply_bytes,
                                           options.segment_bytes),
      .connect_timeout = options.connect_timeout};
  destination.settings.add_reverse_credits(options.reverse_credits);
  destination.settings.privileged_port = options.privileged_port;
  destination.settings.queue_pair.lasting_keys = std::make_shared<transport::LastingKeys>();
  if (destination.addresses.size() == 1) {
    destination.addresses.front().name = destination.name;
  } else {
    // A call that has moved must still have time to succeed.
    destination.patience = std::clamp(options.call_timeout / 3, kLeastPatience, kMostPatience);
  }
  return destination;
}

}  // namespace rdmarpc::detail
