"""What is done to recordings and chats alike: choosing, editing, restricting and forgetting."""
