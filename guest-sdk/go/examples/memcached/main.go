// The plugin that takes over from ../memcached-operator, with the same types.
package main

import "pintle.dev/pintle"

var plugin = pintle.Plugin{
	Name:        "memcached",
	Version:     "0.1.0",
	Controllers: []pintle.AnyController{memcachedController},
}

func main() {
	pintle.Serve(plugin)
}
