mod cluster;
mod model;
mod protocol;
mod replies;
