// store_demo URL: serves a store there. One client watches a key, and another changes it.
#include <future>
#include <iostream>

#include "watched_store.h"

namespace {

struct FirstValue : watcher_1_server {
  void watcher_changed(const store_entry& entry,
                       rdmarpc::Responder<rdmarpc::Void> responder) override {
    if (!std::string_view(entry.value).empty())
      heard.set_value(std::string(entry.key) + " is now " + entry.value);
    responder.reply();
  }
  std::promise<std::string> heard;
};

}  // namespace

int main(int argc, char** argv) try {
  Store store;
  rdmarpc::Server server;
  store.add_to(server);
  const std::string url = server.listen(argc > 1 ? argv[1] : "iwarp://127.0.0.1:0").value();

  FirstValue change;
  std::future<std::string> heard = change.heard.get_future();
  auto watcher = rdmarpc::Client::connect(url, {.reverse_credits = 8}).value();
  change.add_to(watcher.handlers());
  store_1_client(watcher).store_watch("colour").wait().value();

  auto writer = rdmarpc::Client::connect(url).value();
  store_1_client(writer)
      .store_put({rdmarpc::AsString{"colour"}, rdmarpc::AsString{"green"}})
      .wait()
      .value();
  std::cout << heard.get() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
