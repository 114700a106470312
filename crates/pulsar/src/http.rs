//! Reading what an HTTP server answers.

use reqwest::Response;

/// None for a body that is larger than the limit, of which no more is read.
pub(crate) async fn body_within(mut answer: Response, limit: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = answer.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;

    use super::*;

    async fn five_bytes_within(limit: usize) -> Option<Vec<u8>> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            let mut request = BufReader::new(listener.accept().await.unwrap().0).lines();
            while !request.next_line().await.unwrap().unwrap().is_empty() {}
            request.get_mut().write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello").await.unwrap();
        });
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        body_within(client.get(url).send().await.unwrap(), limit).await.unwrap()
    }

    #[tokio::test]
    async fn a_body_is_read_only_up_to_its_limit() {
        assert_eq!(five_bytes_within(5).await, Some(b"hello".to_vec()));
        assert_eq!(five_bytes_within(4).await, None);
    }
}
