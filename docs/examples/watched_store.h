// A key-value store that calls its clients when a key that they watch changes.
#pragma once

#include <map>
#include <set>
#include <string>

#include "store.rdmarpc.h"

/// It has no lock, so add it with RunOn::kLoop to a server of one thread.
class Store : public store_1_server {
 public:
  void store_watch(const store_text& key, rdmarpc::Responder<store_text> responder) override {
    const rdmarpc::Caller caller = responder.request().caller().value();
    const std::uint64_t id = caller.connection_id();
    if (!watchers_.contains(id) && caller.on_gone([this, id] { watchers_.erase(id); }))
      watchers_.emplace(id, Watcher{caller, {}});
    watchers_.at(id).keys.insert(key);
    responder.reply(values_[key].c_str());
  }

  void store_put(const store_entry& entry, rdmarpc::Responder<rdmarpc::Void> responder) override {
    values_[entry.key] = entry.value;
    for (const auto& [id, watcher] : watchers_) {
      if (!watcher.keys.contains(entry.key)) continue;
      // A slow watcher's calls wait for its credits, and hold up nobody else.
      watcher_1_client(watcher.caller.client()).watcher_changed(entry).then([](auto /*outcome*/) {
      });
    }
    responder.reply();
  }

 private:
  struct Watcher {
    rdmarpc::Caller caller;
    std::set<std::string> keys;
  };

  std::map<std::string, std::string> values_;
  std::map<std::uint64_t, Watcher> watchers_;
};
