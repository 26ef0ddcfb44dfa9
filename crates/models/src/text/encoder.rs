//! Computing the embeddings of prompts.

use std::collections::BTreeSet;
use std::path::PathBuf;

use burn::prelude::*;
use sfmvit_architectures::{BackboneKind, read_finite_values, resolve_sensitive_precision};
use sfmvit_clip::{TextEncoder, TextEncoderConfig};
use sfmvit_import::ImportedTextEncoder;
use sfmvit_ops::{Precision, Prepared, random, run_in_thread_pool};
use sfmvit_weights::{Fingerprint, Weights};
use tokenizers::{EncodeOptions, Override, Tokenizer};

use super::cache::{self, CacheEntry};
use crate::error::{Error, Result};

/// Prompts per forward pass.
const BATCH_SIZE: usize = 16;

/// A backbone's text encoder, which is loaded only on a cache miss.
#[derive(Clone, Debug)]
pub struct TextEncoderSource {
    /// The backbone that shares its embedding space.
    pub kind: BackboneKind,
    /// The encoder's configuration.
    pub config: TextEncoderConfig,
    /// The trained factor from cosine similarity to logit.
    pub logit_scale: f32,
    tokenizer_path: PathBuf,
    weights: Weights,
    /// The directory of the embedding cache, if any.
    pub(crate) cache_directory: Option<PathBuf>,
}

impl TextEncoderSource {
    pub(crate) fn new(imported: ImportedTextEncoder) -> Self {
        let ImportedTextEncoder { kind, config, weights, logit_scale, tokenizer_path } = imported;
        Self { kind, config, logit_scale, tokenizer_path, weights, cache_directory: None }
    }

    fn get_cache_entry(&self, precision: Precision, prompts: &[String]) -> Option<CacheEntry> {
        let directory = self.cache_directory.as_ref()?;
        // Hashing the weights' content would take longer than encoding the prompts.
        let key = Fingerprint::default()
            .with_file_version(&self.weights.path)
            .with_file_version(&self.tokenizer_path)
            .with_value((cache::VERSION, self.config, precision, prompts));
        Some(CacheEntry::new(directory, key))
    }

    fn create_tokenizer_error(&self, cause: impl ToString) -> Error {
        Error::Tokenizer { path: self.tokenizer_path.clone(), cause: cause.to_string() }
    }

    /// The token ids of `prompt`, padded to the context length unless the encoder is causal.
    fn tokenize_prompt(&self, tokenizer: &Tokenizer, prompt: &str) -> Result<Vec<usize>> {
        let TextEncoderConfig { context_length, vocabulary_size, is_causal, .. } = self.config;
        let mut options = EncodeOptions::default();
        (options.padding, options.truncation) = (Override::Off, Override::Off);
        // A special token's spelling in a user's phrase is ordinary text.
        options.encode_special_tokens = true;
        let encodings = tokenizer.encode(prompt, &options).wait();
        let encodings = encodings.map_err(|cause| self.create_tokenizer_error(cause))?;
        let mut ids = encodings[0].ids().to_vec();
        if ids.len() > context_length {
            return Err(Error::ActionTooLong {
                prompt_start: prompt.chars().take(60).collect(),
                token_count: ids.len(),
                limit: context_length,
            });
        }
        let Some(&end_token) = ids.last() else {
            return Err(self.create_tokenizer_error("it returns no tokens"));
        };
        if !is_causal {
            // The first SigLIP has no padding setting, and pads with its end token.
            let pad_token = tokenizer.get_padding().map_or(end_token, |padding| padding.pad_id);
            ids.resize(context_length, pad_token);
        }
        let ids: Vec<usize> = ids.into_iter().map(|id| id as usize).collect();
        if let Some(id) = ids.iter().find(|&&id| id >= vocabulary_size) {
            let cause =
                format!("token {id} is outside the model's vocabulary of {vocabulary_size}");
            return Err(self.create_tokenizer_error(cause));
        }
        Ok(ids)
    }
}

/// Embeds lists of prompts with one encoder.
pub struct TextEmbedder<'a> {
    source: &'a TextEncoderSource,
    device: Device,
    precision: Precision,
    /// Loaded on the first cache miss.
    tokenizer: Option<Tokenizer>,
}

impl<'a> TextEmbedder<'a> {
    /// An 8-bit `precision` is treated as [`Precision::Auto`], because text is encoded only once.
    pub fn new(source: &'a TextEncoderSource, device: &Device, precision: Precision) -> Self {
        let precision = match precision {
            Precision::Int8 | Precision::Int7 => Precision::Auto,
            precision => precision,
        };
        Self {
            source,
            device: device.clone().without_autodiff(),
            precision: resolve_sensitive_precision(precision, device),
            tokenizer: None,
        }
    }

    /// Embeddings `[prompts, embedding width]`, not normalised. Prompts are tokenised verbatim.
    pub fn embed(&mut self, prompts: &[String]) -> Result<Vec<f32>> {
        if prompts.is_empty() {
            return Ok(Vec::new());
        }
        let cache_entry = self.source.get_cache_entry(self.precision, prompts);
        let value_count = prompts.len() * self.source.config.embedding_width;
        if let Some(embeddings) = cache_entry.as_ref().and_then(|entry| entry.read(value_count)) {
            return Ok(embeddings);
        }
        let sequences = self.tokenize_prompts(prompts)?;
        let embeddings = self.encode_sequences(&sequences)?;
        if let Some(entry) = cache_entry {
            entry.write(&embeddings);
        }
        Ok(embeddings)
    }

    fn tokenize_prompts(&mut self, prompts: &[String]) -> Result<Vec<Vec<usize>>> {
        let source = self.source;
        let tokenizer = match &mut self.tokenizer {
            Some(tokenizer) => tokenizer,
            empty => empty.insert(
                tokenizers::from_file(&source.tokenizer_path)
                    .map_err(|cause| source.create_tokenizer_error(cause))?,
            ),
        };
        prompts.iter().map(|prompt| source.tokenize_prompt(tokenizer, prompt)).collect()
    }

    fn encode_sequences(&self, sequences: &[Vec<usize>]) -> Result<Vec<f32>> {
        let vocabulary = Vec::from_iter(BTreeSet::from_iter(sequences.iter().flatten().copied()));
        let encoder = self.load_encoder(&vocabulary)?;
        let mut embeddings = Vec::new();
        for batch in sequences.chunks(BATCH_SIZE) {
            // Lengths differ only under a causal mask, where padding does not affect earlier tokens.
            let token_count = batch.iter().map(Vec::len).max().unwrap_or(0);
            let mut row_indices = vec![0_i32; batch.len() * token_count];
            for (sequence_rows, ids) in row_indices.chunks_mut(token_count).zip(batch) {
                for (row, id) in sequence_rows.iter_mut().zip(ids) {
                    *row = vocabulary.partition_point(|other| other < id) as i32;
                }
            }
            let tokens = TensorData::new(row_indices, [batch.len(), token_count]);
            let tokens = Tensor::from_data(tokens, &self.device);
            let last_indices: Vec<usize> = batch.iter().map(|ids| ids.len() - 1).collect();
            let output =
                run_in_thread_pool(&self.device, || encoder.forward(tokens, &last_indices));
            embeddings.extend(read_finite_values(output)?);
        }
        Ok(embeddings)
    }

    /// Loads the encoder with only the rows of its token embedding that are in `vocabulary`. The whole
    /// embedding is half of SigLIP 2's file.
    fn load_encoder(&self, vocabulary: &[usize]) -> Result<Prepared<TextEncoder>> {
        let mut weights = self.source.weights.clone();
        if let Some(embedding) = weights.tensors.get_mut("token_embedding.weight") {
            *embedding = embedding.clone().select_rows(vocabulary.into());
        }
        let config = TextEncoderConfig { vocabulary_size: vocabulary.len(), ..self.source.config };
        let encoder = random::with_seed(0, || config.init(&self.device));
        Ok(weights.load_prepared(encoder, self.precision, |encoder| encoder)?)
    }
}
