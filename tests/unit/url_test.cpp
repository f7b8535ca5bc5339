#include "transport/url.h"

#include <set>

#include "tests/support/data.h"

namespace rdmarpc::test {
namespace {

using transport::parse_url;
using transport::Url;

TEST_CASE("A URL gives its scheme, host, port and settings") {
  const Url url =
      must(parse_url("rdma://[::1]:7/?crc=off&ird=4&inline=8192&credits=32&segment=4096"));
  CHECK((url.scheme->name == "rdma" && url.host == "::1" && url.port == 7));
  CHECK((url.tuning.crc == false && url.tuning.ird == 4U && url.tuning.inline_bytes == 8192U));
  CHECK((url.tuning.credits == 32U && url.tuning.segment_bytes == 4096U && !url.tuning.ord));
  CHECK(must(parse_url("iwarp://example")).port == 20049);
}

TEST_CASE("A URL may list addresses, and one without a port has that of the next") {
  const std::vector<Url> urls = must(transport::parse_url_list("iwarp://a,[::1]:7,b:8,c?crc=off"));
  std::vector<std::string> found;
  for (const Url& url : urls) {
    found.push_back(url.host + ' ' + std::to_string(url.port));
    CHECK(url.tuning.crc == false);
  }
  CHECK(found == std::vector<std::string>{"a 7", "::1 7", "b 8", "c 20049"});
  for (const char* bad : {"iwarp://a,", "iwarp://,a", "iwarp://a,,b", "tcp://a:1,b"})
    CHECK(error_of(transport::parse_url_list(bad)).kind == ErrorKind::kInvalid);
  CHECK_THAT(error_of(parse_url("iwarp://a,b")).message, ContainsSubstring("several addresses"));
}

TEST_CASE("Each scheme is parsed to its own row, which has its own provider") {
  std::set<decltype(transport::Scheme::make_provider)> providers;
  for (const transport::Scheme& scheme : transport::schemes()) {
    CHECK(must(parse_url(std::string(scheme.name) + "://host:1")).scheme == &scheme);
    CHECK(providers.insert(scheme.make_provider).second);
    CHECK(scheme.waives_privileged_port == (scheme.name != "tcp"));
  }
  CHECK(providers.size() == 3);
}

TEST_CASE("A bad URL's error names the cause, as harmless text") {
  const auto [url, cause] = GENERATE(table<std::string, std::string>({
      {"127.0.0.1:20049", "must start with iwarp://"},
      {"http://host", "must start with iwarp://, rdma:// or tcp://"},
      {"tcp://host", "needs a port"},
      {"iwarp://", "no host"},
      {"iwarp://::1", "brackets"},
      {"iwarp://[::1", "lacks its ']'"},
      {"iwarp://host:65536", "from 0 to 65535"},
      {"iwarp://host:-1", "from 0 to 65535"},
      {"iwarp://host/file", "takes no path"},
      {"iwarp://host?crc=no", "on or off"},
      {"iwarp://host?credits=0", "from 1 to 4096"},
      {"iwarp://host?inline=5000", "multiple of 1024"},
      {"iwarp://host?ird=1&ird=2", "twice"},
      {"iwarp://host?colour=red", "the settings are: crc"},
      {"iwarp://ho\x1b[2Jst", "ho\\x1b[2Jst"},
  }));
  const Error error = error_of(parse_url(url));
  CHECK(error.kind == ErrorKind::kInvalid);
  CHECK_THAT(error.message, ContainsSubstring(cause));
}

}  // namespace
}  // namespace rdmarpc::test
