#pragma once

#include <boost/intrusive/list.hpp>

namespace rdmarpc::transport {

/// A base that lets an object wait in a List without allocation. It leaves when destroyed.
/// Tags tell apart the lists that one object can be in at once.
template <typename Tag = void>
using ListHook =
    boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

template <typename T, typename Tag = void>
using List = boost::intrusive::list<T, boost::intrusive::base_hook<ListHook<Tag>>,
                                    boost::intrusive::constant_time_size<false>>;

template <typename T, typename... Options>
T& pop_front(boost::intrusive::list<T, Options...>& list) {
  T& front = list.front();
  list.pop_front();
  return front;
}

}  // namespace rdmarpc::transport
