//! An image as every model takes it: whole, upright, and not too large.

use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, metadata::Orientation};
use std::io::Cursor;

/// Anthropic's limit for a request with many images.
const MAX_SIDE: u32 = 2000;
/// Its limit of 5 MB is on the base64.
const MAX_BYTES: usize = 3_750_000;

pub fn prepare(bytes: &[u8]) -> Result<Vec<u8>, String> {
    convert(bytes).map_err(|error| format!("the image is damaged or too large ({error}). Save it again as PNG or JPEG"))
}

fn convert(bytes: &[u8]) -> ImageResult<Vec<u8>> {
    let format = image::guess_format(bytes)?;
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    let fits = image.width().max(image.height()) <= MAX_SIDE;
    // The decoder fills in a JPEG that breaks off, which a provider's may not.
    let last = |mark: &[u8]| bytes.windows(2).rposition(|pair| pair == mark);
    let is_whole = format != ImageFormat::Jpeg || last(b"\xff\xd9") > last(b"\xff\xda");
    // A GIF may move, and llama-server takes no WebP.
    if fits
        && is_whole
        && bytes.len() <= MAX_BYTES
        && orientation == Orientation::NoTransforms
        && matches!(format, ImageFormat::Png | ImageFormat::Jpeg)
    {
        return Ok(bytes.to_vec());
    }
    if !fits {
        image = image.thumbnail(MAX_SIDE, MAX_SIDE);
    }
    image.apply_orientation(orientation);
    let mut output = Vec::new();
    if format != ImageFormat::Jpeg {
        image.write_to(Cursor::new(&mut output), ImageFormat::Png)?;
    }
    // Noise, such as a photo of a screen, can be too large at the usual quality.
    for quality in [85, 60, 35] {
        if output.is_empty() || output.len() > MAX_BYTES {
            output.clear();
            image.to_rgb8().write_with_encoder(JpegEncoder::new_with_quality(&mut output, quality))?;
        }
    }
    Ok(output)
}
